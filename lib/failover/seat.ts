import { real } from '../common/clock.js';
import type { LockLostReason } from '../common/errors.js';
import { after } from '../store/redis/connection/delay.js';
import { ANY, type Hindrance, KNOWN, OPEN, RECOVERED, SETTLED, type Stage } from '../store/redis/guard.js';
import { StoreError } from '../store/store-error.js';
import { deadlineOf } from '../watchdog/lease.js';
import { type Closed, pauseError } from './pause.js';
import type { Place, Rosters, RosterView, Standing } from './roster.js';

/** What a seat does to the holds on its master. */
export interface SeatContext {
  readonly rosters: Rosters;
  /** The latest term of any seat. */
  era: number;
  recover(seat: Seat, look: () => Promise<RosterView>): Promise<void>;
  forfeit(seat: Seat, reason: LockLostReason): void;
  verify(seat: Seat): void;
  /** Its stage, term or time of lapse may be another. */
  onChange(): void;
  onAnswered(seat: Seat): void;
}

/** A master that the process has met, and how far it has got there. */
interface Stay {
  readonly identity: string;
  readonly run: string;
  /** By then, nobody uses a master that was deposed before this one. */
  readonly settledAt: number;
  /** It does not follow on the one before, so it may be a deposed master that this process had never met. */
  readonly suspect: boolean;
  step: 'met' | 'recovering' | 'recovered' | 'checked-in';
  /** What it has said last, and when. */
  view: RosterView;
  viewedAt: number;
  /** The holds have been checked since grants opened. */
  verified?: boolean;
}

const RETRY_DELAY = 100;
const FASTEST_POLL = 50;
const SLOWEST_POLL = 500;
// Every member reads the whole roster, so many must ask less often.
const POLL_PER_MEMBER = 2;

const passing = (message: string): StoreError => new StoreError(message, 'transient', false);

function standingOf({ identity, view, viewedAt }: Stay): Standing {
  const opensIn = view.state === 'open' ? 0 : Math.max(Math.ceil(viewedAt + view.opensIn - real.now()), 1);
  return { identity, told: { slot: view.slot, opensIn } };
}

/** This process's membership on one master, and on each that replaces it. */
export class Seat {
  stay: Stay | undefined;
  /** It rises when answers that are under way stop counting. */
  term = 0;
  /** When the holds are lost. Without a membership it is only the next time to look for any. */
  lapsesAt: number;
  /** The entry in the roster that the replicas are known to have. It is a member for as long as this is set. */
  joinedAt: string | undefined;
  /** Why the latest check-in failed, if it did. */
  fault: StoreError | undefined;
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
    const { stay } = this;
    if (!stay) return ANY;
    if (stay.step === 'met' || stay.step === 'recovering') return KNOWN;
    if (this.checkedIn && !this.closed) return OPEN;
    const open = stay.view.state === 'open' && !stay.suspect;
    return open || real.now() >= stay.settledAt ? SETTLED : RECOVERED;
  }

  /** On the present identity, and not lapsed since. */
  get checkedIn(): boolean {
    return this.stay?.step === 'checked-in' && this.joinedAt !== undefined;
  }

  /** Why grants are closed, as far as the master has said. */
  get closed(): Closed | undefined {
    if (!this.stay) return undefined;
    const { view, viewedAt, suspect, settledAt } = this.stay;
    const { state, awaited, opensIn } = view;
    if (state !== 'open') return { state, awaited, until: viewedAt + opensIn };
    return suspect && real.now() < settledAt ? { state: 'unrelated', awaited, until: settledAt } : undefined;
  }

  /** Grants fail at once where a moment's wait would change nothing. */
  hindrance(stage: Stage): Hindrance {
    const lasting = this.fault ? this.fault.fault !== 'transient' : this.checkedIn;
    const error = (): StoreError => {
      const { fault, closed } = this;
      return (
        fault ?? (closed ? pauseError(closed) : passing('safeFailover has yet to check in on this master'))
      );
    };
    return { type: lasting && stage === OPEN ? 'fail' : 'wait', error };
  }

  moveTo(place: Place): void {
    if (JSON.stringify(place) === JSON.stringify(this.place)) return;
    this.place = place;
    this.checkSoon();
  }

  checkSoon(): void {
    if (this.activity === 'checking') this.activity = 'overdue';
    else if (this.activity === 'resting') void this.checkAndRest();
  }

  lapse(): void {
    // It needs the replicas' word again, as a stale master may still have the entry that another has dropped.
    this.joinedAt = undefined;
    this.term = ++this.context.era;
    this.lapsesAt = real.now() + this.lease;
    this.context.onChange();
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
    this.fault = await this.check().then(
      () => undefined,
      (error: StoreError) => error,
    );
    const activity = this.activity as Seat['activity'];
    if (activity === 'closed') return;
    this.activity = 'resting';
    const rest = activity === 'overdue' && !this.fault ? 0 : this.restAfter(real.now() - startedAt);
    this.timer = after(rest, () => this.checkSoon());
    this.context.onChange();
  }

  private restAfter(elapsed: number): number {
    const { fault, stay, lease } = this;
    if (fault) return Math.min(fault.fault === 'transient' ? RETRY_DELAY : SLOWEST_POLL, lease / 10);
    const beat = Math.max(lease / 3 - elapsed, 0);
    const { state, opensIn, members } = stay!.view;
    if (state === 'open') return beat;
    const wanted = state === 'members' ? members.length * POLL_PER_MEMBER : opensIn;
    return Math.min(Math.max(wanted, FASTEST_POLL), SLOWEST_POLL, beat);
  }

  private async check(): Promise<void> {
    const { rosters } = this.context;
    for (;;) {
      const { place, stay } = this;
      const standing = stay && this.stage >= RECOVERED ? standingOf(stay) : undefined;
      const sentAt = real.now();
      const first = this.heard(await rosters.checkIn(place, standing));
      const unconfirmed = first.identity === standing?.identity && first.joinedAt !== this.joinedAt;
      const view =
        unconfirmed && first.replicas > 0
          ? this.heard(await rosters.checkIn(place, standing, first.replicas))
          : first;
      if (view.identity === standing?.identity) return this.onCheckedIn(stay!, view, sentAt);
      await this.recoverOn(view.identity === stay?.identity ? stay : this.arriveAt(view), view);
    }
  }

  private heard(view: RosterView): RosterView {
    if (this.activity === 'closed') throw passing('safeFailover has left this master');
    if (this.fault?.outage) this.fault = undefined;
    this.context.onAnswered(this);
    return view;
  }

  private onCheckedIn(stay: Stay, view: RosterView, sentAt: number): void {
    const deadline = deadlineOf(sentAt, this.lease);
    if (real.now() >= deadline)
      throw passing("a check-in of safeFailover took longer than the option's lease");
    this.lapsesAt = this.joinedAt ? Math.max(this.lapsesAt, deadline) : deadline;
    this.joinedAt = view.joinedAt;
    Object.assign(stay, { step: 'checked-in', view, viewedAt: real.now() });
    if (view.state !== 'open' || stay.verified) return;
    stay.verified = true;
    // Finds the holds that were not taken again, and any that a forced holder has displaced.
    this.context.verify(this);
  }

  private async recoverOn(stay: Stay, { state }: RosterView): Promise<void> {
    const look = async (): Promise<RosterView> => {
      const view = this.heard(await this.context.rosters.checkIn(this.place));
      if (view.identity === stay.identity && view.state !== 'open') return view;
      throw passing('the master changed, or opened, while safeFailover was taking locks again');
    };
    if (state !== 'open') {
      stay.step = 'recovering';
      await this.context.recover(this, look);
    } else if (stay.step === 'recovering') {
      // Somebody may have come and gone before a hold was written again, and nothing would show it.
      this.context.forfeit(this, 'removed');
    }
    stay.step = 'recovered';
    this.context.onChange();
  }

  private arriveAt(view: RosterView): Stay {
    const { identity, run, predecessor, age } = view;
    const { stay: before, lease } = this;
    const time = real.now();
    // Not for ever, as a failover can be called off.
    if (identity === before?.view.predecessor && time < before.settledAt + lease) {
      this.context.rosters.turnAway(this.place);
      throw passing('this master has been replaced, though it still answers');
    }
    const suspect =
      before !== undefined && (predecessor ? predecessor !== before.identity : run !== before.run);
    // The third counts from the first process's arrival, unless this may be the deposed master itself.
    const settledAt = time + lease / 3 - (suspect ? 0 : age);
    const stay = (this.stay = {
      identity,
      run,
      settledAt,
      suspect,
      step: 'met',
      view,
      viewedAt: time,
    } as Stay);
    this.term = ++this.context.era;
    this.context.onChange();
    return stay;
  }
}
