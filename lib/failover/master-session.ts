import { real } from '../common/clock.js';
import { after } from '../store/connection/delay.js';
import { ANY, type Hindrance, KNOWN, OPEN, RECOVERED, SETTLED, type Stage } from '../store/guard.js';
import { StoreError } from '../store/store-error.js';
import { deadlineOf } from '../watchdog/lease.js';
import { HiddenShards } from './hidden-shards.js';
import { type PauseState, pauseError } from './pause.js';
import {
  type RosterLocation,
  type Rosters,
  type RosterView,
  type Recovered,
  SEVERAL_SERVERS,
  Unsupported,
} from './roster.js';

/** What a seat does to the holds on its master. */
export interface SeatContext {
  readonly rosters: Rosters;
  /** The latest term of any seat. */
  era: number;
  recover(session: MasterSession, look: () => Promise<RosterView>): Promise<void>;
  onLapse(session: MasterSession): void;
  /** Grants have opened before its recovery was over. */
  onOpenedEarly(session: MasterSession): void;
  verify(session: MasterSession): void;
  /** Its stage, term or time of lapse may be another. */
  onChange(): void;
  onAnswered(session: MasterSession): void;
}

/** A master that the process has met, and how far it has got there. */
interface Master {
  readonly identity: string;
  readonly run: string;
  /** By then, nobody uses a master that was deposed before this one. */
  readonly settledAt: number;
  /** No lock is taken until then: it did not replicate from the master before, so it may have been deposed by that one. */
  readonly doubtedUntil: number;
  /** What `doubtedUntil` will be on a next master that did not replicate from this one. */
  readonly olderGoneAt: number;
  /** It is the process's first master and was never promoted, so nothing points to an older one. */
  readonly original: boolean;
  /** When the process learned that grants are closed. */
  closedAt: number;
  step: 'met' | 'recovering' | 'recovered' | 'checked-in';
  /** What it has said last, and when. */
  view: RosterView;
  viewedAt: number;
  /** The holds have been checked since grants opened. */
  verified?: boolean;
}

const RETRY_DELAY = 100;
const MOST_WAITS = 3;
const FASTEST_POLL = 50;
const SLOWEST_POLL = 500;
// Every member reads the whole roster, so many must ask less often.
const POLL_PER_MEMBER = 2;
const CHECK_IN_PER_MEMBER = 10;
const LONGEST_SHORT_PAUSE = 3000;
// An operator may grant the permission that was missing.
const UNSUPPORTED_POLL = 30_000;

const passing = (message: string): StoreError => new StoreError(message, 'transient', false);

function recoveredOn({ identity, view, viewedAt }: Master): Recovered {
  const opensIn = view.state === 'open' ? 0 : Math.max(Math.ceil(viewedAt + view.opensIn - real.now()), 1);
  return { identity, told: { slot: view.slot, opensIn } };
}

/** This process's membership on one master, and on each that replaces it. */
export class MasterSession {
  master: Master | undefined;
  /** It rises when answers that are under way stop counting. */
  term = 0;
  /** When the holds are lost. Without a membership it is only the next time to look for any. */
  lapsesAt: number;
  /** The entry in the roster that the replicas are known to have. It is a member for as long as this is set. */
  joinedAt: string | undefined;
  /** Why the latest check-in failed, if it did. */
  fault: StoreError | undefined;
  /** Why locks go without the protection here, if they do. Never set under a strict policy. */
  obstacle: string | undefined;
  readonly hiddenShards = new HiddenShards();
  /** The roster that it has read last, on any master. */
  private last: RosterView | undefined;
  /** How often it has sent `WAIT` since its last check-in. */
  private waits = 0;
  private activity: 'resting' | 'checking' | 'overdue' | 'closed' = 'resting';
  private timer: NodeJS.Timeout | undefined;
  private readonly lease: number;
  private readonly strict: boolean;

  constructor(
    private readonly context: SeatContext,
    public location: RosterLocation,
  ) {
    this.lease = context.rosters.settings.lease;
    this.strict = context.rosters.settings.strict;
    // A new master of a Cluster comes with holds that have migrated there.
    this.lapsesAt = real.now() + this.lease;
  }

  get stage(): Stage {
    const { master } = this;
    if (!master) return ANY;
    if (master.step === 'met' || master.step === 'recovering') return KNOWN;
    if (this.checkedIn && !this.closed) return OPEN;
    const settledAt = master.view.state === 'open' ? master.doubtedUntil : master.settledAt;
    return real.now() >= settledAt ? SETTLED : RECOVERED;
  }

  /** On the present identity, and not lapsed since. */
  get checkedIn(): boolean {
    return this.master?.step === 'checked-in' && this.joinedAt !== undefined;
  }

  /** Why grants are closed, as far as the master has said. */
  get closed(): PauseState | undefined {
    if (!this.master) return undefined;
    const { view, viewedAt, doubtedUntil, closedAt } = this.master;
    const open = view.state === 'open';
    // Checked first, as every grant comes by here.
    if (open && (doubtedUntil === 0 || real.now() >= doubtedUntil)) return undefined;
    const { awaited } = view;
    const until = Math.max(open ? 0 : viewedAt + view.opensIn, doubtedUntil);
    // A wait for members can end at any moment. Not by the clock once it polls: a busy process may not have asked since.
    const lastsUntil = view.sentAt + (open || awaited.length > 0 ? 0 : view.opensIn);
    const soonest = Math.max(lastsUntil, doubtedUntil, this.checkedIn ? 0 : real.now());
    const short = soonest < closedAt + Math.min(LONGEST_SHORT_PAUSE, this.lease / 3);
    return { state: open ? 'unrelated' : view.state, awaited, until, short };
  }

  get pauseError(): StoreError | undefined {
    const { closed } = this;
    return closed && pauseError(closed, this.strict);
  }

  /** Grants fail at once where a moment's wait would change nothing, and their callers decide whether to ask again. */
  hindrance(stage: Stage): Hindrance {
    const lasting = this.fault ? this.fault.fault !== 'transient' : this.checkedIn;
    const error = (): StoreError =>
      this.fault ?? this.pauseError ?? StoreError.timedOut(this.context.rosters.settings.storeTimeout);
    return { type: lasting && stage === OPEN ? 'fail' : 'wait', error };
  }

  moveTo(location: RosterLocation): void {
    if (JSON.stringify(location) === JSON.stringify(this.location)) return;
    this.location = location;
    this.checkInSoon();
  }

  checkInSoon(): void {
    if (this.activity === 'checking') this.activity = 'overdue';
    else if (this.activity === 'resting') void this.checkAndRest();
  }

  lapse(): void {
    // It needs the replicas' word again, as a stale master may still have the entry that another has dropped.
    this.joinedAt = undefined;
    this.term = ++this.context.era;
    this.lapsesAt = real.now() + this.lease;
    this.context.onChange();
    this.context.onLapse(this);
  }

  close(): void {
    this.activity = 'closed';
    real.clearTimeout(this.timer);
  }

  private async checkAndRest(): Promise<void> {
    real.clearTimeout(this.timer);
    this.activity = 'checking';
    const startedAt = real.now();
    const { master, hiddenShards } = this;
    hiddenShards.beforeCheckIn();
    this.fault = await this.check().then(
      () => undefined,
      (error: StoreError) => error,
    );
    const activity = this.activity as MasterSession['activity'];
    if (activity === 'closed') return;
    this.activity = 'resting';
    hiddenShards.afterCheckIn(!this.fault && this.master === master);
    if (hiddenShards.found && !this.strict) this.fault = new Unsupported(SEVERAL_SERVERS);
    if (this.fault instanceof Unsupported && !this.strict) this.goWithout(this.fault.message);
    const rest =
      activity === 'overdue' && (!this.fault || this.obstacle) ? 0 : this.restAfter(real.now() - startedAt);
    this.timer = after(rest, () => this.checkInSoon());
    this.context.onChange();
  }

  /** Lets the locks of this master work as they do with the protection off, until a check-in succeeds. */
  private goWithout(obstacle: string): void {
    this.obstacle = obstacle;
    this.master = this.joinedAt = undefined;
    this.lapsesAt = Infinity;
  }

  private restAfter(elapsed: number): number {
    const { fault, master, lease } = this;
    if (fault instanceof Unsupported && this.obstacle) return UNSUPPORTED_POLL;
    if (fault) return Math.min(fault.fault === 'transient' ? RETRY_DELAY : SLOWEST_POLL, lease / 10);
    const { state, opensIn, members } = master!.view;
    const { checkInInterval } = this.context.rosters.settings;
    const interval = Math.min(Math.max(checkInInterval, members.length * CHECK_IN_PER_MEMBER), lease / 3);
    const beat = Math.max(interval - elapsed, 0);
    if (state === 'open') return beat;
    const wanted =
      master!.view.awaited.length > 0 || state === 'members' ? members.length * POLL_PER_MEMBER : opensIn;
    return Math.min(Math.max(wanted, FASTEST_POLL), SLOWEST_POLL, beat);
  }

  private async check(): Promise<void> {
    if (this.hiddenShards.found && !this.strict) throw new Unsupported(SEVERAL_SERVERS);
    if (!this.master && !this.strict && this.context.rosters.mayHaveShards)
      throw new Unsupported('this endpoint may spread keys over several servers, and not all of them answer');
    for (;;) {
      const { master } = this;
      const recovered = master && this.stage >= RECOVERED ? recoveredOn(master) : undefined;
      const first = await this.visit(recovered);
      const unconfirmed = first.identity === recovered?.identity && first.joinedAt !== this.joinedAt;
      // By default only a few times, as a proxy may close the connection on every WAIT.
      const waits = unconfirmed && first.replicas > 0 && (this.strict || this.waits++ < MOST_WAITS);
      const view = waits ? await this.visit(recovered, first.replicas) : first;
      if (view.identity === recovered?.identity) return this.onCheckedIn(master!, view, first.sentAt);
      await this.recoverOn(view.identity === master?.identity ? master : this.arriveAt(view), view);
    }
  }

  private async visit(recovered?: Recovered, replicas?: number): Promise<RosterView> {
    const view = await this.context.rosters.checkIn(this.location, { recovered, replicas, last: this.last });
    if (this.activity === 'closed') throw passing('safeFailover has left this master');
    if (this.fault?.outage) this.fault = undefined;
    this.last = view;
    this.context.onAnswered(this);
    return view;
  }

  private onCheckedIn(master: Master, view: RosterView, sentAt: number): void {
    const deadline = deadlineOf(sentAt, this.lease);
    if (real.now() >= deadline) throw passing('a check-in of safeFailover took longer than its lease');
    this.lapsesAt = this.joinedAt ? Math.max(this.lapsesAt, deadline) : deadline;
    this.joinedAt = view.joinedAt;
    this.obstacle = undefined;
    this.waits = 0;
    if (!this.closed) master.closedAt = real.now();
    Object.assign(master, { step: 'checked-in', view, viewedAt: real.now() });
    if (view.state !== 'open' || master.verified) return;
    master.verified = true;
    // Finds the holds that were not taken again, and any that a forced holder has displaced.
    this.context.verify(this);
  }

  private async recoverOn(master: Master, { state }: RosterView): Promise<void> {
    const look = async (): Promise<RosterView> => {
      const view = await this.visit();
      if (view.identity === master.identity && view.state !== 'open') return view;
      throw passing('the master changed, or opened, while safeFailover was taking locks again');
    };
    if (state !== 'open') {
      master.step = 'recovering';
      await this.context.recover(this, look);
    } else if (master.step === 'recovering') {
      this.context.onOpenedEarly(this);
    }
    master.step = 'recovered';
    this.context.onChange();
  }

  private arriveAt(view: RosterView): Master {
    const { identity, run, predecessor, age } = view;
    const { master: before, lease } = this;
    const time = real.now();
    // Not for ever, as a failover can be called off.
    if (identity === before?.view.predecessor && time < before.settledAt + lease) {
      this.context.rosters.reconnect(this.location);
      throw passing('this master has been replaced, though it still answers');
    }
    const follows = !before || (predecessor ? predecessor === before.identity : run === before.run);
    // The third counts from the first arrival of any process.
    const olderGoneAt = time + lease / 3 - age;
    const doubtedUntil = follows ? 0 : this.endOfDoubt(before, view);
    const master: Master = (this.master = {
      identity,
      run,
      settledAt: Math.max(olderGoneAt, doubtedUntil),
      doubtedUntil,
      olderGoneAt,
      original: !predecessor && (!before || (follows && before.original)),
      closedAt: time,
      step: 'met',
      view,
      viewedAt: time,
    });
    this.term = ++this.context.era;
    this.context.onChange();
    return master;
  }

  private endOfDoubt(before: Master, { state }: RosterView): number {
    if (this.strict) return real.now() + this.lease / 3;
    return before.original && state !== 'open' ? 0 : before.olderGoneAt;
  }
}
