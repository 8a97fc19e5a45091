import { real } from '../common/clock.js';
import type { ReleaseAnswer } from './answers.js';
import type { Claim, Holder, Reply } from './lock-store.js';
import type { Connection } from './connection/connection.js';
import { RecentReleases } from './recent-releases.js';

type Release = (claim: Claim, keep: number, reply: Reply<ReleaseAnswer>) => void;

const LOOK_INTERVAL = 1000;

/** Looks out for a new master, and then has the holds checked and the recent releases sent again. */
export class FailoverWatch {
  private readonly recent: RecentReleases;
  private lookout: NodeJS.Timeout | undefined;
  private lookedAt = 0;
  /** Set if an idle process must look too. */
  private steadyInterval: number | undefined;

  /** `release` goes over the first of the connections. */
  constructor(
    private readonly connections: readonly [Connection, ...Connection[]],
    private readonly prefix: string,
    private readonly store: { readonly holder: Holder | undefined },
    private readonly release: Release,
  ) {
    this.recent = new RecentReleases(
      (claim, keepUntil) => this.releaseAgain(claim, keepUntil),
      (master) => connections[0].reaches(master),
      () => connections[0].clustered,
    );
    // Each connection finds a new master by itself, and until the last one has, writes may go to the old.
    for (const connection of connections) {
      connection.listen({
        onReady: (masters) => this.onReady(masters),
        onMoved: (slots) => store.holder?.doubt((key) => slots.has(connection.slotOf(prefix + key))),
      });
    }
  }

  /** Only once it is answered: sent again any earlier, a release could overtake itself and look like a loss. */
  remembering<A extends { type: string }>(
    connection: Connection,
    claim: Claim,
    keep: number,
    reply: Reply<A>,
  ): Reply<A> {
    // Not the time of the answer, which may lie unread while the process stands still.
    const askedAt = real.now();
    const keepUntil = keep && askedAt + keep;
    return (answer) => {
      if (answer.type !== 'failed') this.remember(connection, claim, keepUntil, askedAt);
      reply(answer);
    };
  }

  lookAlways(interval: number | undefined): void {
    this.steadyInterval = interval;
  }

  close(): void {
    real.clearInterval(this.lookout);
    this.recent.clear();
  }

  private onReady(masters: string[] | undefined): void {
    this.lookout ??= real.setInterval(() => this.look(), this.steadyInterval ?? LOOK_INTERVAL).unref();
    this.store.holder?.doubt(() => true);
    this.recent.resendAll(masters);
  }

  private look(): void {
    const { connections, recent } = this;
    // As of the look before: after a standstill, the news of a failover is still unread.
    recent.forgetOld(this.lookedAt);
    this.lookedAt = real.now();
    // A Cluster's master is not asked itself, and may have stood still since that release.
    const hasFreshReleases = connections[0].clustered ? !recent.empty : recent.fresh;
    if (!this.steadyInterval && !hasFreshReleases && !this.store.holder?.holding) return;
    for (const connection of connections) connection.lookForNewMaster();
  }

  private remember(connection: Connection, claim: Claim, keepUntil: number, askedAt: number): void {
    const slot = connection.slotOf(this.prefix + claim.key);
    // Not `addressOf`: a redirection that was read just after this answer has already pointed that at the new master.
    const master = connection.slotOwners[slot] ?? '';
    const mayBeSuccessor = master !== connection.addressOf(slot);
    this.recent.add(master, claim, keepUntil, mayBeSuccessor ? -Infinity : askedAt);
  }

  private releaseAgain(claim: Claim, keepUntil: number): Promise<boolean> {
    const askedAt = real.now();
    const keep = Math.max(Math.ceil(keepUntil - askedAt), 0);
    return new Promise((resolve) =>
      this.release(claim, keep, (answer) => {
        // It had been lost, so it is a fresh write that the next failover can lose again.
        if (answer.type === 'released' && keep === 0) this.remember(this.connections[0], claim, 0, askedAt);
        resolve(answer.type !== 'failed' || answer.error.fault !== 'transient');
      }),
    );
  }
}
