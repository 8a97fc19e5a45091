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
import { MandateBook, type Mandates } from './mandates.js';
import { PauseLog } from './pause-log.js';
import { Recovery } from './recovery.js';
import { Rosters, type RosterSettings, type RosterView } from './roster.js';
import { Seat, type SeatContext } from './seat.js';
import { placesOf, successions } from './shards.js';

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
  private readonly mandates: MandateBook;
  private readonly pauseLog: PauseLog;
  /** What the batches that were held back last met. */
  private standings = '';
  private seats: Seat[] = [];
  private bySlot: (Seat | undefined)[] = [];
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
    toThread: (mandates: Mandates) => void,
  ) {
    const batcher = (this.batcher = store.link);
    const connection = (this.connection = batcher.connection);
    this.rosters = new Rosters(connection, { ...settings, prefix: batcher.layout.names.prefix });
    this.recovery = new Recovery(holds, batcher, this.rosters.settings);
    this.mandates = new MandateBook(this.rosters.settings, toThread);
    this.pauseLog = new PauseLog(log);
    store.guardBy(this);
    store.reach.pauses = this;
    connection.listen({ onReady: () => this.checkAll(), onMoved: () => this.layOut() });
  }

  /** Well within the third of a lease for which a deposed master may be used. */
  get lookInterval(): number | undefined {
    const unprotected = this.seats.length > 0 && this.seats.every(({ obstacle }) => obstacle);
    // A look also completes a probe that a passing fault has cut short.
    return unprotected && !this.rosters.mayHaveShards
      ? undefined
      : Math.min(this.rosters.settings.lease / 6, SLOWEST_LOOK);
  }

  get pause(): string | undefined {
    return this.seats.find(({ closed }) => closed)?.pauseError?.message;
  }

  get obstacle(): string | undefined {
    return this.seats.find(({ obstacle }) => obstacle)?.obstacle;
  }

  outageAt(slot?: number): StoreError | undefined {
    const seat =
      slot === undefined ? this.seats.find(({ closed }) => closed?.short === false) : this.bySlot[slot];
    const error = seat?.checkedIn ? seat.pauseError : undefined;
    return error?.outage ? error : undefined;
  }

  admit(slot: number, stage: Stage, redirected: boolean): Admission {
    this.layOut();
    this.enforce(real.now());
    const seat = this.bySlot[slot];
    if (!seat)
      return { type: 'wait', error: () => new StoreError('no master has its slot', 'transient', false) };
    if (seat.obstacle) return UNGUARDED;
    if (seat.stage < stage) return seat.hindrance(stage);
    const { term } = seat;
    const welcome = redirected ? this.seats.filter((other) => other.stage >= stage) : [seat];
    const valid = (): boolean => {
      this.enforce(real.now());
      return seat.term === term;
    };
    return { type: 'pass', seal, identities: welcome.map(({ stay }) => stay!.identity).join(' '), valid };
  }

  onOtherMaster(slot: number, through: Connection): void {
    this.layOut();
    const seat = this.bySlot[slot];
    // Another connection may still lead to a deposed master, and a Cluster's slot may have moved.
    if (through === this.connection && !through.clustered) seat?.hiddenShards.onOtherMaster();
    seat?.checkSoon();
  }

  lossOf(hold: object, time: number): LockLostReason | undefined {
    this.enforce(time);
    return this.recovery.forfeited.get(hold);
  }

  async leave(): Promise<void> {
    // Also a seat whose first look is still under way, as that joins.
    const seats = this.seats.filter(({ obstacle }) => !obstacle);
    this.close();
    const left = Promise.allSettled(seats.map(({ place }) => this.rosters.leave(place)));
    await Promise.race([left, pause(LONGEST_LEAVE)]);
  }

  close(): void {
    this.closed = true;
    real.clearTimeout(this.timer);
    for (const seat of this.seats) seat.close();
  }

  recover(seat: Seat, look: () => Promise<RosterView>): Promise<void> {
    return this.recovery.run(this.keysOf(seat), seat.stay!, look);
  }

  onLapse(seat: Seat): void {
    this.recovery.onLapse(this.keysOf(seat));
  }

  onOpenedEarly(seat: Seat): void {
    this.recovery.onOpenedEarly(this.keysOf(seat));
  }

  verify(seat: Seat): void {
    this.holds.doubt(this.keysOf(seat));
  }

  onAnswered({ place }: Seat): void {
    this.batcher.onAnswered(place.slot, false);
    // A check-in that comes after the lapse must not hide it.
    this.enforce(real.now());
  }

  onChange(): void {
    const { seats } = this;
    const time = real.now();
    this.mandates.update(seats);
    this.nextLapse = Math.min(...seats.map(({ lapsesAt }) => lapsesAt));
    real.clearTimeout(this.timer);
    if (this.closed) return;
    const settling = seats
      .flatMap(({ stay }) => (stay ? [stay.settledAt, stay.doubtedUntil] : []))
      .filter((at) => at > time);
    this.timer = after(Math.min(this.nextLapse, ...settling) - time, () => {
      this.enforce(real.now());
      this.onChange();
    });
    const standings = seats
      .map((seat) => [
        seat.place.slot,
        seat.stage,
        seat.hindrance(OPEN).type,
        seat.closed?.short,
        seat.obstacle,
      ])
      .join();
    // Not in the midst of a lapse, or of a batch's own sending.
    if (standings !== this.standings) void Promise.resolve().then(() => this.onNewStandings());
    this.standings = standings;
  }

  private onNewStandings(): void {
    this.store.guardBy(this);
    this.store.wake();
    for (const seat of this.seats) this.pauseLog.note(seat);
  }

  private enforce(time: number): void {
    if (time < this.nextLapse) return;
    // The thread may have kept them.
    this.onChange();
    for (const seat of this.seats) if (time >= seat.lapsesAt) seat.lapse();
  }

  private keysOf(seat: Seat): (key: string) => boolean {
    const { prefix } = this.rosters.settings;
    // A slot without a master has no seat that could vouch for its holds.
    return (key) => (this.bySlot[this.connection.slotOf(prefix + key)] ?? seat) === seat;
  }

  private checkAll(): void {
    this.layOut();
    for (const seat of this.seats) {
      seat.hiddenShards.reset();
      seat.checkSoon();
    }
  }

  private layOut(): void {
    const { slotOwners: owners, ready } = this.connection;
    if (owners === this.owners || !ready || this.closed) return;
    this.owners = owners;
    const seats = successions(owners, this.bySlot);
    const places = placesOf(owners);
    const fresh = places.filter(({ address }) => !seats.has(address)).map((place) => new Seat(this, place));
    for (const seat of fresh) seats.set(seat.place.address, seat);
    for (const seat of this.seats) if (![...seats.values()].includes(seat)) seat.close();
    this.seats = [...seats.values()];
    this.bySlot = owners.map((address) => seats.get(address));
    for (const place of places) seats.get(place.address)!.moveTo(place);
    for (const seat of fresh) seat.checkSoon();
    // The slots of a batch that was held back may have another seat now.
    this.standings = '';
    this.onChange();
  }
}
