import { real } from '../common/clock.js';
import type { LockLostReason } from '../common/errors.js';
import type { Log } from '../common/logger.js';
import { after } from '../store/redis/connection/delay.js';
import { ANY, type Hindrance, KNOWN, OPEN, RECOVERED, SETTLED, type Stage } from '../store/redis/guard.js';
import { StoreError } from '../store/store-error.js';
import { deadlineOf } from '../watchdog/lease.js';
import { pauseError } from './pause.js';
import type { Place, Rosters, RosterView } from './roster.js';

/** What a seat does to the holds on its master. */
export interface SeatContext {
  readonly rosters: Rosters;
  readonly log: Log;
  /** The latest term of any seat. */
  era: number;
  recover(seat: Seat, look: () => Promise<RosterView>): Promise<void>;
  forfeit(seat: Seat, reason: LockLostReason): void;
  verify(seat: Seat): void;
  /** Its stage, term or time of lapse may be another. */
  onChange(seat: Seat): void;
  onAnswered(seat: Seat): void;
}

const RETRY_DELAY = 100;
const FASTEST_POLL = 50;
const SLOWEST_POLL = 500;
// Every member reads the whole roster, so many must ask less often.
const POLL_PER_MEMBER = 2;

const passing = (message: string): StoreError => new StoreError(message, 'transient', false);

/** This process's membership on one master, and on each that replaces it. */
export class Seat {
  /** The master's, from the moment that it is met. */
  identity: string | undefined;
  /** It rises when answers that are under way stop counting. */
  term = 0;
  /** When the holds are lost. Without a membership it is only the next time to look for any. */
  lapsesAt: number;
  /** The entry in the roster that the replicas are known to have. */
  joinedAt: string | undefined;
  member = false;
  private recovery: 'due' | 'begun' | 'done' = 'due';
  private run: string | undefined;
  /** By then, nobody uses a master that was deposed before the process came to this one. */
  settledAt = 0;
  /** It does not follow on the one before, so it may be a deposed master that this process had never met. */
  private suspect = false;
  private latest: { readonly view: RosterView; readonly at: number } | undefined;
  private fault: StoreError | undefined;
  /** Identities, and when it left them. */
  private readonly left = new Map<string, number>();
  /** The roster has moved to another slot while grants were open. */
  private vouches = false;
  private announced: 'open' | 'pause' | 'refusal' = 'open';
  private activity: 'resting' | 'checking' | 'overdue' | 'closed' = 'resting';
  private timer: NodeJS.Timeout | undefined;
  private readonly lease: number;

  constructor(
    private readonly context: SeatContext,
    public place: Place,
  ) {
    this.lease = context.rosters.settings.lease;
    // A new master of a Cluster comes with holds that have migrated there.
    this.lapsesAt = real.now() + this.lease;
  }

  get stage(): Stage {
    if (this.recovery !== 'done') return this.identity ? KNOWN : ANY;
    const open = this.latest?.view.state === 'open';
    if ((this.suspect || !open) && real.now() < this.settledAt) return RECOVERED;
    return open && this.member ? OPEN : SETTLED;
  }

  /** On the present identity, and not lapsed since. */
  get checkedIn(): boolean {
    return this.member && this.latest !== undefined;
  }

  /** Why grants are closed, if that is what the master has said last. */
  get pause(): StoreError | undefined {
    const { latest, fault } = this;
    return !fault && latest && latest.view.state !== 'open'
      ? pauseError(latest.view, real.now() - latest.at)
      : undefined;
  }

  /** Why it has not reached the stage. */
  hindrance(stage: Stage): Hindrance {
    const { fault } = this;
    if (fault && fault.fault !== 'transient' && stage === OPEN) return { type: 'fail', error: fault };
    const { pause } = this;
    if (pause) return { type: stage === OPEN ? 'fail' : 'wait', error: pause };
    return { type: 'wait', error: fault ?? passing('safeFailover has yet to check in on this master') };
  }

  moveTo(place: Place): void {
    const { address, slot } = this.place;
    if (address === place.address && slot === place.slot) return;
    this.place = place;
    this.vouches ||= slot !== place.slot && this.stage === OPEN;
    this.checkSoon();
  }

  checkSoon(): void {
    if (this.activity === 'checking') this.activity = 'overdue';
    else if (this.activity === 'resting') void this.checkAndRest();
  }

  /** A check-in that was sent at that time has been confirmed. */
  extend(sentAt: number): void {
    const deadline = deadlineOf(sentAt, this.lease);
    if (real.now() >= deadline) return;
    this.lapsesAt = this.member ? Math.max(this.lapsesAt, deadline) : deadline;
    this.member = true;
  }

  lapse(): void {
    this.member = false;
    // A stale master may still have the entry that another has dropped.
    this.joinedAt = undefined;
    this.term = ++this.context.era;
    this.lapsesAt = real.now() + this.lease;
    this.context.onChange(this);
    this.context.forfeit(this, 'not-renewed');
  }

  close(): void {
    this.activity = 'closed';
    real.clearTimeout(this.timer);
  }

  private async checkAndRest(): Promise<void> {
    real.clearTimeout(this.timer);
    this.activity = 'checking';
    const startedAt = real.now();
    try {
      await this.check();
      this.fault = undefined;
    } catch (error) {
      this.fault = error as StoreError;
    }
    const activity = this.activity as Seat['activity'];
    if (activity === 'closed') return;
    this.activity = 'resting';
    this.context.onChange(this);
    this.announce();
    const rest = activity === 'overdue' && !this.fault ? 0 : this.restAfter(real.now() - startedAt);
    this.timer = after(rest, () => this.checkSoon());
  }

  private restAfter(elapsed: number): number {
    const { fault, latest, lease } = this;
    const beat = Math.max(lease / 3 - elapsed, 0);
    if (fault) return Math.min(fault.fault === 'transient' ? RETRY_DELAY : SLOWEST_POLL, lease / 10);
    const { state, opensIn, members } = latest!.view;
    if (state === 'open') return beat;
    const wanted = state === 'members' ? members.length * POLL_PER_MEMBER : opensIn;
    return Math.min(Math.max(wanted, FASTEST_POLL), SLOWEST_POLL, beat);
  }

  private async check(): Promise<void> {
    const { rosters } = this.context;
    for (;;) {
      const recoveredOn = this.recovery === 'done' ? this.identity : undefined;
      const { place, vouches } = this;
      const sentAt = real.now();
      let view = await rosters.checkIn(place, recoveredOn, vouches ? 'vouch' : 'check');
      if (view.identity === recoveredOn && view.joinedAt !== this.joinedAt && view.replicas > 0)
        view = await rosters.confirm(place, recoveredOn, view.replicas);
      if (this.activity === 'closed') return;
      this.context.onAnswered(this);
      if (view.identity !== recoveredOn) await this.recoverOn(view);
      else return this.onCheckedIn(view, sentAt, place);
    }
  }

  private onCheckedIn(view: RosterView, sentAt: number, place: Place): void {
    const opens = view.state === 'open' && this.latest?.view.state !== 'open';
    this.joinedAt = view.joinedAt;
    this.vouches &&= place !== this.place;
    this.latest = { view, at: real.now() };
    this.extend(sentAt);
    // Finds the holds that were not taken again, and any that a forced holder has displaced.
    if (opens) this.context.verify(this);
  }

  private async recoverOn(first: RosterView): Promise<void> {
    const { identity, state } = first;
    if (identity !== this.identity) this.arriveAt(first);
    const look = async (): Promise<RosterView> => {
      const view = await this.context.rosters.checkIn(this.place);
      if (view.identity === identity && view.state !== 'open') return view;
      throw passing('the master changed, or opened, while safeFailover was taking locks again');
    };
    if (state !== 'open') {
      this.recovery = 'begun';
      await this.context.recover(this, look);
    } else if (this.recovery === 'begun') {
      // Somebody may have come and gone before a hold was written again, and nothing would show it.
      this.context.forfeit(this, 'removed');
    }
    this.recovery = 'done';
  }

  private arriveAt({ identity, run, predecessor }: RosterView): void {
    const time = real.now();
    for (const [other, at] of this.left) if (time > at + (this.lease * 4) / 3) this.left.delete(other);
    if (this.left.has(identity)) {
      this.context.rosters.turnAway(this.place);
      throw passing('this master has been replaced, though it still answers');
    }
    if (this.identity) this.left.set(this.identity, time);
    this.suspect =
      this.identity !== undefined && (predecessor ? predecessor !== this.identity : run !== this.run);
    this.identity = identity;
    this.run = run;
    this.term = ++this.context.era;
    this.recovery = 'due';
    this.settledAt = time + this.lease / 3;
    this.latest = undefined;
    this.vouches = false;
    this.context.onChange(this);
  }

  private announce(): void {
    const { pause, fault, context, place } = this;
    const news = fault ? 'refusal' : pause ? 'pause' : 'open';
    if (fault?.fault === 'transient' || news === this.announced) return;
    this.announced = news;
    const where = place.address && ` (${place.address})`;
    if (fault) context.log.error(fault.message + where);
    else if (pause) context.log.warn(pause.message + where);
    else context.log.log(`safeFailover grants locks now${where}`);
  }
}
