import { real } from '../common/clock.js';
import type { LockLostReason } from '../common/errors.js';
import type { Log } from '../common/logger.js';
import type { Connection } from '../store/connection/connection.js';
import { after, pause } from '../store/connection/delay.js';
import { type Admission, type Guard, OPEN, type Pass, type Stage, UNGUARDED } from '../store/guard.js';
import type { RedisStore } from '../store/redis-store.js';
import { StoreError } from '../store/store-error.js';
import type { Holds, Membership } from '../watchdog/holds.js';
import { MasterSession } from './master-session.js';
import { PauseLog } from './pause.js';
import { type KeyFilter, Recovery } from './recovery.js';
import { ApprovalIssuer, type RenewalApprovals } from './renewal-approvals.js';
import { Rosters, type RosterSettings, seal } from './roster.js';
import { matchSuccessors, rosterLocations } from './shards.js';

const SLOWEST_LOOK = 1000;
// A shutdown waits no longer for Redis to confirm a leave. The request is on its way all the same.
const LONGEST_LEAVE = 200;

/**
 * Keeps one holder through a failover or restart. It has a session on each master, and lets the store send a script
 * only once that session is ready for it. docs/internals/failover.md has the rules.
 */
export class SafeFailover implements Guard, Membership {
  era = 0;
  private readonly connection: Connection;
  private readonly rosters: Rosters;
  private readonly recovery: Recovery;
  private readonly approvals: ApprovalIssuer;
  private readonly pauseLog: PauseLog;
  private sessions: MasterSession[] = [];
  private bySlot: (MasterSession | undefined)[] = [];
  /** The slot map that `bySlot` was made from. */
  private owners: readonly (string | undefined)[] | undefined;
  /** The sessions' states as text. The scripts that wait are tried again whenever it changes. */
  private summary = '';
  private nextLapse = Infinity;
  private timer: NodeJS.Timeout | undefined;
  private closed = false;

  constructor(
    private readonly store: RedisStore,
    holds: Holds,
    settings: Omit<RosterSettings, 'prefix'>,
    log: Log,
    toThread: (approvals: RenewalApprovals) => void,
  ) {
    const { link } = store;
    const connection = (this.connection = link.connection);
    this.rosters = new Rosters(connection, { ...settings, prefix: link.layout.names.prefix });
    this.recovery = new Recovery(holds, link, this.rosters.settings);
    this.approvals = new ApprovalIssuer(this.rosters.settings, toThread);
    this.pauseLog = new PauseLog(log);
    store.guardBy(this);
    store.reach.pauses = this;
    connection.listen({ onReady: () => this.onConnected(), onMoved: () => this.followSlotMap() });
  }

  // What the store asks.

  /** Well within the third of a lease for which a deposed master may be used. */
  get lookInterval(): number | undefined {
    const unprotected = this.sessions.length > 0 && this.sessions.every(({ obstacle }) => obstacle);
    // A look also completes a probe that a passing fault has cut short.
    if (unprotected && !this.rosters.mayHaveShards) return undefined;
    return Math.min(this.rosters.settings.lease / 6, SLOWEST_LOOK);
  }

  admit(slot: number, needed: Stage, redirected: boolean, time = real.now()): Admission {
    this.followSlotMap();
    this.expireMemberships(time);
    const session = this.bySlot[slot];
    if (!session)
      return { type: 'wait', error: () => new StoreError('no master has its slot', 'transient', false) };
    if (session.obstacle) return UNGUARDED;
    if (session.stage < needed) return session.hindrance(needed);
    if (!redirected) return (session.pass ??= this.passFor(session, [session]));
    return this.passFor(
      session,
      this.sessions.filter((other) => other.stage >= needed),
    );
  }

  onOtherMaster(slot: number, through: Connection): void {
    this.followSlotMap();
    const session = this.bySlot[slot];
    // It is no sign of a hidden shard if another connection lags behind a failover, or a Cluster's slot has moved.
    if (through === this.connection && !through.clustered) session?.hiddenShards.onOtherMaster();
    session?.checkInSoon();
  }

  /** The pause that counts as an outage on the slot's master, or without a slot on any. */
  outageAt(slot?: number): StoreError | undefined {
    const session =
      slot === undefined ? this.sessions.find(({ pause }) => pause?.short === false) : this.bySlot[slot];
    const error = session?.checkedIn ? session.pauseError : undefined;
    return error?.outage ? error : undefined;
  }

  // What holds, the health check and the shutdown ask.

  get pause(): string | undefined {
    return this.sessions.find(({ pause }) => pause)?.pauseError?.message;
  }

  get obstacle(): string | undefined {
    return this.sessions.find(({ obstacle }) => obstacle)?.obstacle;
  }

  lossOf(hold: object, time: number): LockLostReason | undefined {
    this.expireMemberships(time);
    return this.recovery.forfeited.get(hold);
  }

  async leave(): Promise<void> {
    // Also a session whose first request is still under way, as that request joins.
    const joined = this.sessions.filter(({ obstacle }) => !obstacle);
    this.close();
    const left = Promise.allSettled(joined.map(({ location }) => this.rosters.leave(location)));
    await Promise.race([left, pause(LONGEST_LEAVE)]);
  }

  close(): void {
    this.closed = true;
    real.clearTimeout(this.timer);
    for (const session of this.sessions) session.close();
  }

  // What the sessions ask.

  keysOf(session: MasterSession): KeyFilter {
    const { prefix } = this.rosters.settings;
    // The keys of a slot without a master count for every session, so that any lapse ends their holds.
    return (key) => (this.bySlot[this.connection.slotOf(prefix + key)] ?? session) === session;
  }

  onAnswered({ location }: MasterSession): void {
    this.store.link.onAnswered(location.slot, false);
    // Before the session takes the reply in, or a late check-in would hide a lapse.
    this.expireMemberships(real.now());
  }

  /** A session's stage, generation or time of lapse may have changed. */
  onChange(): void {
    const { sessions } = this;
    const time = real.now();
    this.approvals.update(sessions);
    this.nextLapse = Math.min(...sessions.map(({ lapsesAt }) => lapsesAt));
    real.clearTimeout(this.timer);
    if (this.closed) return;
    const stageChanges = sessions
      .flatMap(({ master }) => (master ? [master.settledAt, master.doubtedUntil] : []))
      .filter((at) => at > time);
    this.timer = after(Math.min(this.nextLapse, ...stageChanges) - time, () => {
      this.expireMemberships(real.now());
      this.onChange();
    });
    const summary = sessions.map(summaryOf).join();
    // In a microtask, as this may be called in the midst of a lapse, or while a batch is being sent.
    if (summary !== this.summary) void Promise.resolve().then(() => this.announce());
    this.summary = summary;
  }

  private passFor(session: MasterSession, allowed: MasterSession[]): Pass {
    const { generation } = session;
    const valid = (): boolean => {
      this.expireMemberships(real.now());
      return session.generation === generation;
    };
    return { type: 'pass', seal, identities: allowed.map(({ master }) => master!.identity).join(' '), valid };
  }

  private announce(): void {
    // Has the store read `lookInterval` again.
    this.store.guardBy(this);
    this.store.wake();
    for (const session of this.sessions) this.pauseLog.note(session);
  }

  private expireMemberships(time: number): void {
    if (time < this.nextLapse) return;
    // Takes in the check-ins that the renewal thread has made meanwhile.
    this.onChange();
    for (const session of this.sessions) if (time >= session.lapsesAt) session.lapse();
  }

  private onConnected(): void {
    this.followSlotMap();
    for (const session of this.sessions) {
      session.hiddenShards.reset();
      session.checkInSoon();
    }
  }

  /** Gives each master a session: its own, that of the master that it has replaced, or a new one. */
  private followSlotMap(): void {
    const { slotOwners: owners, ready } = this.connection;
    if (owners === this.owners || !ready || this.closed) return;
    this.owners = owners;
    const byAddress = matchSuccessors(owners, this.bySlot);
    const locations = rosterLocations(owners);
    const added = locations
      .filter(({ address }) => !byAddress.has(address))
      .map((location) => new MasterSession(this, this.rosters, this.recovery, location));
    for (const session of added) byAddress.set(session.location.address, session);
    const sessions = [...byAddress.values()];
    for (const session of this.sessions) if (!sessions.includes(session)) session.close();
    this.sessions = sessions;
    this.bySlot = owners.map((address) => byAddress.get(address));
    for (const location of locations) byAddress.get(location.address)!.moveTo(location);
    for (const session of added) session.checkInSoon();
    // A script that waits may belong to another session now.
    this.summary = '';
    this.onChange();
  }
}

function summaryOf(session: MasterSession): string {
  const { location, stage, pause, obstacle } = session;
  return [location.slot, stage, session.hindrance(OPEN).type, pause?.short, obstacle].join();
}
