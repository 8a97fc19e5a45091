import { real } from '../common/clock.js';
import { after } from '../store/connection/delay.js';
import {
  ANY,
  type Hindrance,
  KNOWN,
  OPEN,
  type Pass,
  RECOVERED,
  SETTLED,
  type Stage,
} from '../store/guard.js';
import { StoreError } from '../store/store-error.js';
import { deadlineOf, renewalInterval } from '../watchdog/lease.js';
import { HiddenShards } from './hidden-shards.js';
import { pauseError, type PauseState } from './pause.js';
import type { Recovery } from './recovery.js';
import {
  NOT_CONNECTED,
  type Recovered,
  type RosterLocation,
  type Rosters,
  type RosterView,
  SEVERAL_SERVERS,
  Unsupported,
} from './roster.js';
import type { SafeFailover } from './safe-failover.js';

/** One identity of a master: a restart or a promotion makes a new one. */
export interface Master {
  readonly identity: string;
  readonly run: string;
  /** By then, no process uses a master that was deposed before this one was first seen. */
  readonly olderGoneAt: number;
  /** If it did not replicate from our previous master, it may be a deposed one. No lock is taken or renewed until then. */
  readonly doubtedUntil: number;
  /** While grants are paused, no lock is renewed until then: an older master could still grant it. */
  readonly settledAt: number;
  /** It is this process's first master and was never promoted, so nothing suggests that an older one exists. */
  readonly original: boolean;
  step: 'met' | 'recovering' | 'recovered' | 'checked-in';
  /** Its roster as of the arrival or the latest check-in, and when that reply was read. */
  view: RosterView;
  viewedAt: number;
  /** When this process learned that grants are paused. */
  pausedAt: number;
  /** The holds have been verified since grants opened. */
  verified?: boolean;
}

const RETRY_DELAY = 100;
const MOST_WAITS = 3;
const FASTEST_POLL = 50;
const SLOWEST_POLL = 500;
// Every member reads the whole roster, so the members of a large one must ask less often.
const POLL_PER_MEMBER = 2;
const CHECK_IN_PER_MEMBER = 10;
const LONGEST_SHORT_PAUSE = 3000;
// An operator may grant the permission that was missing.
const UNSUPPORTED_POLL = 30_000;

const transient = (message: string): StoreError => new StoreError(message, 'transient', false);

/**
 * This process's membership on one master, and on each master that replaces it. It checks in on a timer. When the
 * reply names a new identity, it has the holds written there again, and only then checks in on that.
 */
export class MasterSession {
  master: Master | undefined;
  /** Changes with each new master and each lapse. A reply to a script that was sent before no longer counts. */
  generation = 0;
  /** Shared by the scripts of this generation. */
  pass: Pass | undefined;
  /** When the membership ends without a further check-in. For a non-member, when to look for holds to give up. */
  lapsesAt: number;
  /** Identifies the roster entry that the replicas have acknowledged. Unset while the process is no member. */
  joinedAt: string | undefined;
  /** Why the latest check-in failed, if it did. */
  fault: StoreError | undefined;
  /** Why this master's locks go without the protection, if they do. Never set under a strict policy. */
  obstacle: string | undefined;
  readonly hiddenShards = new HiddenShards();
  /** The latest roster that it has read, on this master or an earlier one. */
  private last: RosterView | undefined;
  /** How often it has sent `WAIT` since the latest successful check-in. */
  private waits = 0;
  /** `overdue`: another check-in was asked for during this one. */
  private activity: 'resting' | 'checking' | 'overdue' | 'closed' = 'resting';
  private timer: NodeJS.Timeout | undefined;
  private readonly lease: number;
  private readonly strict: boolean;

  constructor(
    private readonly failover: SafeFailover,
    private readonly rosters: Rosters,
    private readonly recovery: Recovery,
    public location: RosterLocation,
  ) {
    this.lease = rosters.settings.lease;
    this.strict = rosters.settings.strict;
    // Holds can migrate to a Cluster's new master before the process has joined it.
    this.lapsesAt = real.now() + this.lease;
  }

  /** Which scripts may be sent to this master now. */
  get stage(): Stage {
    const { master } = this;
    if (!master) return ANY;
    if (master.step === 'met' || master.step === 'recovering') return KNOWN;
    if (this.checkedIn && !this.pause) return OPEN;
    const renewsFrom = master.view.state === 'open' ? master.doubtedUntil : master.settledAt;
    return real.now() >= renewsFrom ? SETTLED : RECOVERED;
  }

  /** Whether it has checked in on the present identity, and not lapsed since. */
  get checkedIn(): boolean {
    return this.master?.step === 'checked-in' && this.joinedAt !== undefined;
  }

  /** Why grants are paused, if they are. */
  get pause(): PauseState | undefined {
    if (!this.master) return undefined;
    const { view, viewedAt, doubtedUntil, pausedAt } = this.master;
    const open = view.state === 'open';
    if (open && (doubtedUntil === 0 || real.now() >= doubtedUntil)) return undefined;
    const { awaited } = view;
    const until = Math.max(open ? 0 : viewedAt + view.opensIn, doubtedUntil);
    // A wait for members can end at any moment, so it is only known to have lasted until the latest poll.
    const lastsUntil = view.sentAt + (open || awaited.length > 0 ? 0 : view.opensIn);
    const earliestEnd = Math.max(lastsUntil, doubtedUntil, this.checkedIn ? 0 : real.now());
    const short = earliestEnd < pausedAt + Math.min(LONGEST_SHORT_PAUSE, this.lease / 3);
    return { state: open ? 'unrelated' : view.state, awaited, until, short };
  }

  get pauseError(): StoreError | undefined {
    const { pause } = this;
    return pause && pauseError(pause, this.strict);
  }

  /**
   * What becomes of a script that needs a later stage. Most wait for it. A grant fails at once in a pause or after a
   * lasting fault, and its caller asks again, so that its lease does not run while it waits.
   */
  hindrance(needed: Stage): Hindrance {
    const lasting = this.fault ? this.fault.fault !== 'transient' : this.checkedIn;
    const error = (): StoreError =>
      this.fault ?? this.pauseError ?? StoreError.timedOut(this.rosters.settings.storeTimeout);
    return { type: lasting && needed === OPEN ? 'fail' : 'wait', error };
  }

  moveTo(location: RosterLocation): void {
    if (JSON.stringify(location) === JSON.stringify(this.location)) return;
    this.location = location;
    this.checkInSoon();
  }

  checkInSoon(): void {
    if (this.activity === 'checking') this.activity = 'overdue';
    else if (this.activity === 'resting') void this.checkInAndRest();
  }

  /** No check-in was confirmed for a whole lease, so a failover no longer waits for this process. */
  lapse(): void {
    // The next join waits for the replicas again: a stale master may still have an entry that they have dropped.
    this.joinedAt = undefined;
    this.nextGeneration();
    this.lapsesAt = real.now() + this.lease;
    this.failover.onChange();
    this.recovery.onLapse(this.failover.keysOf(this));
  }

  close(): void {
    this.activity = 'closed';
    real.clearTimeout(this.timer);
  }

  private nextGeneration(): void {
    this.generation = ++this.failover.era;
    this.pass = undefined;
  }

  private async checkInAndRest(): Promise<void> {
    real.clearTimeout(this.timer);
    this.activity = 'checking';
    const startedAt = real.now();
    const { master, hiddenShards } = this;
    hiddenShards.beforeCheckIn();
    this.fault = await this.checkIn().then(
      () => undefined,
      // The passing fault that has caused the reconnect, such as READONLY, tells callers more.
      (error: StoreError) =>
        error === NOT_CONNECTED && this.fault?.fault === 'transient' ? this.fault : error,
    );
    const activity = this.activity as MasterSession['activity'];
    if (activity === 'closed') return;
    this.activity = 'resting';
    hiddenShards.afterCheckIn(!this.fault && this.master === master);
    if (hiddenShards.found && !this.strict) this.fault = new Unsupported(SEVERAL_SERVERS);
    if (this.fault instanceof Unsupported && !this.strict) this.goUnprotected(this.fault.message);
    const atOnce = activity === 'overdue' && (!this.fault || this.obstacle);
    this.timer = after(atOnce ? 0 : this.restAfter(real.now() - startedAt), () => this.checkInSoon());
    this.failover.onChange();
  }

  /** Reads the roster, recovers if the master is new, and goes round again until it has checked in on that master. */
  private async checkIn(): Promise<void> {
    if (!this.strict && this.hiddenShards.found) throw new Unsupported(SEVERAL_SERVERS);
    if (!this.strict && !this.master && this.rosters.mayHaveShards)
      throw new Unsupported('this endpoint may spread keys over several servers, and not all of them answer');
    for (;;) {
      const { master } = this;
      const recovered = master && this.stage >= RECOVERED ? recoveredOn(master) : undefined;
      const first = await this.askRoster(recovered);
      const isNewEntry = first.identity === recovered?.identity && first.joinedAt !== this.joinedAt;
      // The default gives up on WAIT after a few tries, as a proxy may close the connection on each.
      const waits = isNewEntry && first.replicas > 0 && (this.strict || this.waits++ < MOST_WAITS);
      const view = waits ? await this.askRoster(recovered, first.replicas) : first;
      if (view.identity === recovered?.identity) return this.onCheckedIn(master!, view, first.sentAt);
      await this.recover(view.identity === master?.identity ? master : this.switchTo(view), view);
    }
  }

  private async askRoster(recovered?: Recovered, replicas?: number): Promise<RosterView> {
    const view = await this.rosters.checkIn(this.location, { recovered, replicas, last: this.last });
    if (this.activity === 'closed') throw transient('safeFailover has left this master');
    if (this.fault?.outage) this.fault = undefined;
    this.last = view;
    this.failover.onAnswered(this);
    return view;
  }

  private switchTo(view: RosterView): Master {
    const { identity, run, predecessor, age } = view;
    const { master: previous, lease } = this;
    const time = real.now();
    // The master that our present one has replaced is refused, but not for ever: a failover can be called off.
    if (identity === previous?.view.predecessor && time < previous.settledAt + lease) {
      this.rosters.reconnect(this.location);
      throw transient('this master has been replaced, though it still answers');
    }
    const succeeds = !previous || (predecessor ? predecessor === previous.identity : run === previous.run);
    const olderGoneAt = time - age + lease / 3;
    const doubtedUntil = succeeds ? 0 : this.endOfDoubt(previous, view);
    const master: Master = (this.master = {
      identity,
      run,
      olderGoneAt,
      doubtedUntil,
      settledAt: Math.max(olderGoneAt, doubtedUntil),
      original: !predecessor && (!previous || (succeeds && previous.original)),
      step: 'met',
      view,
      viewedAt: time,
      pausedAt: time,
    });
    this.nextGeneration();
    this.failover.onChange();
    return master;
  }

  private endOfDoubt(previous: Master, { state }: RosterView): number {
    if (this.strict) return real.now() + this.lease / 3;
    return previous.original && state !== 'open' ? 0 : previous.olderGoneAt;
  }

  /** Holds are written again only while grants are paused. Once they are open, others may have had the keys. */
  private async recover(master: Master, { state }: RosterView): Promise<void> {
    const readWhilePaused = async (): Promise<RosterView> => {
      const view = await this.askRoster();
      if (view.identity === master.identity && view.state !== 'open') return view;
      throw transient('the master changed, or opened, while safeFailover was taking locks again');
    };
    if (state !== 'open') {
      master.step = 'recovering';
      await this.recovery.run(this.failover.keysOf(this), master, readWhilePaused);
    } else if (master.step === 'recovering') {
      this.recovery.onOpenedEarly(this.failover.keysOf(this));
    }
    master.step = 'recovered';
    this.failover.onChange();
  }

  private onCheckedIn(master: Master, view: RosterView, sentAt: number): void {
    const deadline = deadlineOf(sentAt, this.lease);
    if (real.now() >= deadline) throw transient('a check-in of safeFailover took longer than its lease');
    this.lapsesAt = this.joinedAt ? Math.max(this.lapsesAt, deadline) : deadline;
    this.joinedAt = view.joinedAt;
    this.obstacle = undefined;
    this.waits = 0;
    // If this view brings a pause, it begins now.
    if (!this.pause) master.pausedAt = real.now();
    Object.assign(master, { step: 'checked-in', view, viewedAt: real.now() });
    if (view.state !== 'open' || master.verified) return;
    master.verified = true;
    this.recovery.verify(this.failover.keysOf(this));
  }

  /** Lets this master's locks work as with `safeFailover: false`, until a check-in succeeds. */
  private goUnprotected(obstacle: string): void {
    this.obstacle = obstacle;
    this.master = this.joinedAt = undefined;
    this.lapsesAt = Infinity;
  }

  /** The time until the next check-in, after one that took `elapsed`. */
  private restAfter(elapsed: number): number {
    const { fault, master, lease } = this;
    if (fault instanceof Unsupported && this.obstacle) return UNSUPPORTED_POLL;
    if (fault) return Math.min(fault.fault === 'transient' ? RETRY_DELAY : SLOWEST_POLL, lease / 10);
    const { state, opensIn, members, awaited } = master!.view;
    const wanted = Math.max(this.rosters.settings.checkInInterval, members.length * CHECK_IN_PER_MEMBER);
    const regular = Math.max(Math.min(wanted, renewalInterval(lease)) - elapsed, 0);
    if (state === 'open') return regular;
    const poll = awaited.length > 0 || state === 'members' ? members.length * POLL_PER_MEMBER : opensIn;
    return Math.min(Math.max(poll, FASTEST_POLL), SLOWEST_POLL, regular);
  }
}

function recoveredOn({ identity, view, viewedAt }: Master): Recovered {
  const opensIn = view.state === 'open' ? 0 : Math.max(Math.ceil(viewedAt + view.opensIn - real.now()), 1);
  return { identity, told: { slot: view.slot, opensIn } };
}
