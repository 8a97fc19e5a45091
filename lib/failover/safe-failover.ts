import { real } from '../common/clock.js';
import type { LockLostReason } from '../common/errors.js';
import type { Log } from '../common/logger.js';
import type { Holds } from '../watchdog/holds.js';
import type { Membership } from '../watchdog/membership.js';
import type { Batcher } from '../store/batcher.js';
import type { Connection } from '../store/connection/connection.js';
import { after, pause } from '../store/connection/delay.js';
import { type Admission, type Guard, OPEN, type Stage, UNGUARDED } from '../store/guard.js';
import type { Pauses } from '../store/reachability.js';
import type { RedisStore } from '../store/redis-store.js';
import { StoreError } from '../store/store-error.js';
import { seal } from './guarded-scripts.js';
import { PermitIssuer, type RenewalPermits } from './renewal-permits.js';
import { PauseLog } from './pause-log.js';
import { Recovery } from './recovery.js';
import { Rosters, type RosterSettings, type RosterView } from './roster.js';
import { MasterSession, type SeatContext } from './master-session.js';
import { rosterLocations, matchSuccessors } from './shards.js';

const SLOWEST_LOOK = 1000;
// A shutdown waits no longer for Redis to confirm a leave. The request is on its way all the same.
const LONGEST_LEAVE = 200;

/** Keeps a seat on each master, and lets through what that seat allows. docs/safe-failover.md has the rules. */
export class SafeFailover implements Guard, Membership, Pauses, SeatContext {
  readonly rosters: Rosters;
  era = 0;
  private readonly batcher: Batcher;
  private readonly connection: Connection;
  private readonly recovery: Recovery;
  private readonly permits: PermitIssuer;
  private readonly pauseLog: PauseLog;
  /** What the batches that were held back last met. */
  private standings = '';
  private sessions: MasterSession[] = [];
  private bySlot: (MasterSession | undefined)[] = [];
  /** What `bySlot` was made from. */
  private owners: readonly (string | undefined)[] | undefined;
  private nextLapse = Infinity;
  private timer: NodeJS.Timeout | undefined;
  private closed = false;

  constructor(
    private readonly store: RedisStore,
    private readonly holds: Holds,
    settings: Omit<RosterSettings, 'prefix'>,
    log: Log,
    toThread: (permits: RenewalPermits) => void,
  ) {
    const batcher = (this.batcher = store.link);
    const connection = (this.connection = batcher.connection);
    this.rosters = new Rosters(connection, { ...settings, prefix: batcher.layout.names.prefix });
    this.recovery = new Recovery(holds, batcher, this.rosters.settings);
    this.permits = new PermitIssuer(this.rosters.settings, toThread);
    this.pauseLog = new PauseLog(log);
    store.guardBy(this);
    store.reach.pauses = this;
    connection.listen({ onReady: () => this.checkAll(), onMoved: () => this.followSlotMap() });
  }

  /** Well within the third of a lease for which a deposed master may be used. */
  get lookInterval(): number | undefined {
    const unprotected = this.sessions.length > 0 && this.sessions.every(({ obstacle }) => obstacle);
    // A look also completes a probe that a passing fault has cut short.
    return unprotected && !this.rosters.mayHaveShards
      ? undefined
      : Math.min(this.rosters.settings.lease / 6, SLOWEST_LOOK);
  }

  get pause(): string | undefined {
    return this.sessions.find(({ closed }) => closed)?.pauseError?.message;
  }

  get obstacle(): string | undefined {
    return this.sessions.find(({ obstacle }) => obstacle)?.obstacle;
  }

  outageAt(slot?: number): StoreError | undefined {
    const session =
      slot === undefined ? this.sessions.find(({ closed }) => closed?.short === false) : this.bySlot[slot];
    const error = session?.checkedIn ? session.pauseError : undefined;
    return error?.outage ? error : undefined;
  }

  admit(slot: number, stage: Stage, redirected: boolean): Admission {
    this.followSlotMap();
    this.expireMemberships(real.now());
    const session = this.bySlot[slot];
    if (!session)
      return { type: 'wait', error: () => new StoreError('no master has its slot', 'transient', false) };
    if (session.obstacle) return UNGUARDED;
    if (session.stage < stage) return session.hindrance(stage);
    const { term } = session;
    const welcome = redirected ? this.sessions.filter((other) => other.stage >= stage) : [session];
    const valid = (): boolean => {
      this.expireMemberships(real.now());
      return session.term === term;
    };
    return { type: 'pass', seal, identities: welcome.map(({ master }) => master!.identity).join(' '), valid };
  }

  onOtherMaster(slot: number, through: Connection): void {
    this.followSlotMap();
    const session = this.bySlot[slot];
    // Another connection may still lead to a deposed master, and a Cluster's slot may have moved.
    if (through === this.connection && !through.clustered) session?.hiddenShards.onOtherMaster();
    session?.checkInSoon();
  }

  lossOf(hold: object, time: number): LockLostReason | undefined {
    this.expireMemberships(time);
    return this.recovery.forfeited.get(hold);
  }

  async leave(): Promise<void> {
    // Also a seat whose first look is still under way, as that joins.
    const sessions = this.sessions.filter(({ obstacle }) => !obstacle);
    this.close();
    const left = Promise.allSettled(sessions.map(({ location }) => this.rosters.leave(location)));
    await Promise.race([left, pause(LONGEST_LEAVE)]);
  }

  close(): void {
    this.closed = true;
    real.clearTimeout(this.timer);
    for (const session of this.sessions) session.close();
  }

  recover(session: MasterSession, look: () => Promise<RosterView>): Promise<void> {
    return this.recovery.run(this.keysOf(session), session.master!, look);
  }

  onLapse(session: MasterSession): void {
    this.recovery.onLapse(this.keysOf(session));
  }

  onOpenedEarly(session: MasterSession): void {
    this.recovery.onOpenedEarly(this.keysOf(session));
  }

  verify(session: MasterSession): void {
    this.holds.doubt(this.keysOf(session));
  }

  onAnswered({ location }: MasterSession): void {
    this.batcher.onAnswered(location.slot, false);
    // A check-in that comes after the lapse must not hide it.
    this.expireMemberships(real.now());
  }

  onChange(): void {
    const { sessions } = this;
    const time = real.now();
    this.permits.update(sessions);
    this.nextLapse = Math.min(...sessions.map(({ lapsesAt }) => lapsesAt));
    real.clearTimeout(this.timer);
    if (this.closed) return;
    const settling = sessions
      .flatMap(({ master }) => (master ? [master.settledAt, master.doubtedUntil] : []))
      .filter((at) => at > time);
    this.timer = after(Math.min(this.nextLapse, ...settling) - time, () => {
      this.expireMemberships(real.now());
      this.onChange();
    });
    const standings = sessions
      .map((session) => [
        session.location.slot,
        session.stage,
        session.hindrance(OPEN).type,
        session.closed?.short,
        session.obstacle,
      ])
      .join();
    // Not in the midst of a lapse, or of a batch's own sending.
    if (standings !== this.standings) void Promise.resolve().then(() => this.onNewStandings());
    this.standings = standings;
  }

  private onNewStandings(): void {
    this.store.guardBy(this);
    this.store.wake();
    for (const session of this.sessions) this.pauseLog.note(session);
  }

  private expireMemberships(time: number): void {
    if (time < this.nextLapse) return;
    // The thread may have kept them.
    this.onChange();
    for (const session of this.sessions) if (time >= session.lapsesAt) session.lapse();
  }

  private keysOf(session: MasterSession): (key: string) => boolean {
    const { prefix } = this.rosters.settings;
    // A slot without a master has no seat that could vouch for its holds.
    return (key) => (this.bySlot[this.connection.slotOf(prefix + key)] ?? session) === session;
  }

  private checkAll(): void {
    this.followSlotMap();
    for (const session of this.sessions) {
      session.hiddenShards.reset();
      session.checkInSoon();
    }
  }

  private followSlotMap(): void {
    const { slotOwners: owners, ready } = this.connection;
    if (owners === this.owners || !ready || this.closed) return;
    this.owners = owners;
    const sessions = matchSuccessors(owners, this.bySlot);
    const locations = rosterLocations(owners);
    const fresh = locations
      .filter(({ address }) => !sessions.has(address))
      .map((location) => new MasterSession(this, location));
    for (const session of fresh) sessions.set(session.location.address, session);
    for (const session of this.sessions) if (![...sessions.values()].includes(session)) session.close();
    this.sessions = [...sessions.values()];
    this.bySlot = owners.map((address) => sessions.get(address));
    for (const location of locations) sessions.get(location.address)!.moveTo(location);
    for (const session of fresh) session.checkInSoon();
    // The slots of a batch that was held back may have another seat now.
    this.standings = '';
    this.onChange();
  }
}
