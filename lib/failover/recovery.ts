import { real } from '../common/clock.js';
import type { LockLostReason } from '../common/errors.js';
import { weightOf } from '../common/share.js';
import type { Hold } from '../holding/hold.js';
import type { Holds } from '../holding/holds.js';
import type { Failed } from '../store/answers.js';
import type { Batcher } from '../store/redis/batcher.js';
import { KNOWN } from '../store/redis/guard.js';
import { type Layout, type Operation, shareOf, sizeOf } from '../store/redis/modes.js';
import { SCRIPTS } from '../store/redis/scripts.js';
import { looksLikeTicket } from '../tickets/ticket.js';
import { deadlineOf } from '../watchdog/lease.js';
import type { RosterView } from './roster.js';

type Affects = (key: string) => boolean;
type RetakeAnswer = { readonly type: 'answered'; readonly inTheWay: string[] } | Failed;

interface Retake {
  readonly hold: Hold;
  /** Only what `holdAtLeast` has left is to be stored. Until its release has run, a hold keeps its whole lease. */
  readonly released: boolean;
  readonly inTheWay: string[];
}

// Few enough to be answered within any `storeTimeout`.
const PERMITS_AT_ONCE = 1024;

/** Takes this process's holds again on a new master, and gives them up when its membership lapses. */
export class Recovery {
  /** Others may have had their keys since, so they are not taken again, even if only a remainder is left. */
  readonly forfeited = new WeakMap<object, LockLostReason>();
  /** The stay on which each was written last, so that a recovery that fails goes on where it was. */
  private readonly written = new WeakMap<Hold, object>();

  constructor(
    private readonly holds: Holds,
    private readonly batcher: Batcher,
    private readonly process: string,
  ) {}

  /** `look` reads the roster, and rejects unless grants are still closed on the same master. */
  async run(affects: Affects, stay: object, look: () => Promise<RosterView>): Promise<void> {
    const missing = this.stored(affects).filter((hold) => this.written.get(hold) !== stay);
    const unreleased = new Set(this.holds.all());
    let pending = missing.map((hold): Retake => ({ hold, released: !unreleased.has(hold), inTheWay: [] }));
    do {
      const blocked = await this.retakeAll(pending, stay);
      // Only now: whoever has retaken a hold so far has joined the roster before.
      const members = new Set([this.process, ...(await look()).members]);
      pending = blocked.filter(({ hold, inTheWay }) => {
        const mayBeStale = (field: string): boolean =>
          members.has(field.split(':')[0]!) ||
          looksLikeTicket(field) ||
          field.replace(/:write$/, '') === hold.ticket;
        if (!inTheWay.every(mayBeStale)) this.giveUp(hold);
        else if (isTrusted(hold)) return true;
        // It may have ended before those in its way began, so its release need not find it.
        else hold.expiresAt = Math.min(hold.expiresAt, real.now());
        return false;
      });
    } while (pending.length > 0);
  }

  forfeit(affects: Affects, reason: LockLostReason): void {
    const holds = this.stored(affects);
    // All first, as the listeners of one may look at another.
    for (const hold of holds) this.forfeited.set(hold, reason);
    for (const hold of holds) if (hold.alive) hold.lose(reason);
  }

  /** A hold that has ended hears of it from its release, or from the check of its remainder. */
  private giveUp(hold: Hold): void {
    if (hold.alive) hold.lose('removed');
  }

  private stored(affects: Affects): Hold[] {
    return this.holds.stored().filter((hold) => affects(hold.claim.key) && !this.forfeited.has(hold));
  }

  /** Gives those that found somebody in their way. */
  private async retakeAll(retakes: Retake[], stay: object): Promise<Retake[]> {
    const blocked: Retake[] = [];
    for (let next = 0; next < retakes.length;) {
      const sent: Promise<void>[] = [];
      for (let permits = 0; permits < PERMITS_AT_ONCE && next < retakes.length;) {
        const retake = retakes[next++]!;
        const { hold, released, inTheWay: stale } = retake;
        permits += weightOf(hold.claim);
        const note = (answer: RetakeAnswer): void => {
          if (answer.type === 'answered') {
            if (answer.inTheWay.length > 0) blocked.push({ ...retake, inTheWay: answer.inTheWay });
            else this.written.set(hold, stay);
          } else if (answer.error.fault === 'misuse') this.giveUp(hold);
          else throw answer.error;
        };
        // First, as it takes in what the renewal thread has confirmed.
        const lost = !hold.alive && hold.loss;
        const lease = Math.ceil((released ? endOfRemainder(hold) : hold.furthestExpiry) - real.now());
        if (lease > 0 && !lost && !this.forfeited.has(hold))
          sent.push(this.retake(hold, lease, stale).then(note));
      }
      // All first, or one that is still being resent could come after its hold's release.
      await Promise.allSettled(sent);
      await Promise.all(sent);
    }
    return blocked;
  }

  private retake(hold: Hold, lease: number, stale: string[]): Promise<RetakeAnswer> {
    const { claim, ticket = '' } = hold;
    const { writes, reads } = hold.storedDepth;
    const mode = claim.mode === 'write' && writes === 0 ? 'read' : claim.mode;
    const terms = [mode, String(writes), String(reads), String(claim.permits), shareOf(claim)];
    const build = ({ names }: Layout): Operation => {
      const lock = names.lock(claim.key);
      const args = [claim.owner, String(lease), names.readScope(lock), ticket, stale.join(' '), ...terms];
      return { script: SCRIPTS.retake, keys: [lock], args };
    };
    const read = (inTheWay: string[]): RetakeAnswer => ({ type: 'answered', inTheWay });
    return new Promise((resolve) => this.batcher.add(build, read, resolve, sizeOf(claim), KNOWN));
  }
}

function endOfRemainder({ expiresAt, keepUntil }: Hold): number {
  return Math.min(expiresAt, keepUntil!);
}

/** Whether no conflicting hold can have been granted after this one. */
function isTrusted(hold: Hold): boolean {
  if (hold.alive) return true;
  const { grantedAt, keepUntil, loss } = hold;
  return (
    !loss && keepUntil !== undefined && real.now() < deadlineOf(grantedAt, endOfRemainder(hold) - grantedAt)
  );
}
