import type { ChurnMap } from '../common/churn-map.js';
import { now } from '../common/clock.js';
import { isSole } from '../common/mode.js';
import { Queue } from '../common/queue.js';
import { type Timed, Timer } from '../common/timer.js';
import {
  type Answer,
  type Attempt,
  NOT_HELD,
  StoreError,
  type Watch,
  type WatchListener,
} from '../store/lock-store.js';
import { deadlineOf } from '../watchdog/lease.js';
import type { Contender } from './contender.js';
import { toLockError } from './failures.js';
import { Hold } from './hold.js';
import { Level } from './level.js';
import type { Runtime } from './runtime.js';

// Messages get lost, so the first in line asks at least this often. It is also a fair waiter's sign of life.
const POLL = 1000;
const POLL_WITHOUT_MESSAGES = 100;
const RETRY_DELAY = 50;
// A holder in this process will wake the line. After this long it asks anyway, in case the lock is forced.
const TRUST_IN_LOCAL_HOLDER = 100;
// How long and how often a lock is handed on inside this process before others get their turn.
const LONGEST_STREAK = 25;
const MOST_HAND_OVERS = 256;
// How long a line that stands aside waits for the next release before it checks that somebody took the lock.
const STAND_ASIDE = 30;

/** The callers of this process that want one key in one mode. Only the first asks the store. */
export class Line implements Timed, WatchListener {
  private readonly queue = new Queue<Contender>();
  private timer: Timer | undefined = undefined;
  private watch: Watch | undefined = undefined;
  /** Something happened while the first was asking, so a "busy" may be out of date. */
  private stale = false;
  private failure: StoreError | undefined = undefined;
  private releasesHeard = 0;
  /** Until it has heard this many releases, the line leaves the lock to other processes. */
  private standAsideUntil = 0;

  constructor(
    private readonly runtime: Runtime,
    private readonly registry: ChurnMap<string, Line>,
    private readonly name: string,
  ) {}

  join(contender: Contender): void {
    this.queue.add(contender);
    if (contender.call.expired) this.ask(contender);
    else if (this.queue.first === contender) this.advance();
    if (!contender.asking) contender.watchDeadline();
  }

  leave(contender: Contender): void {
    const wasFirst = this.queue.first === contender;
    this.queue.remove(contender);
    if (wasFirst) this.advance();
  }

  /** So that nobody is told "busy" when the truth is that the store is down. */
  askForTheLastTime(contender: Contender): void {
    if (contender.asking) return;
    if (this.failure) contender.fail(toLockError(this.failure, contender.key));
    else this.ask(contender);
  }

  wake(): void {
    const { first } = this.queue;
    if (first?.asking) this.stale = true;
    else if (first) this.ask(first);
  }

  onTimer(): void {
    this.wake();
  }

  onGap(): void {
    this.wake();
  }

  onRelease(): void {
    this.releasesHeard++;
    this.wakeUnlessStandingAside();
  }

  /** Releases an exclusive hold that this line waits for. */
  release(hold: Hold, keep: number, answer: Answer): void {
    const { first } = this.queue;
    const streak = hold.streak ?? { since: hold.grantedAt, count: 0 };
    const mayGoOn = streak.count++ < MOST_HAND_OVERS && now() - streak.since < LONGEST_STREAK;
    const ready = first && !first.asking && !first.leftTraces && !first.leaving;
    if (ready && mayGoOn && keep === 0 && !hold.loss) {
      return this.handOver(hold, first, streak, answer);
    }

    const heardBefore = this.releasesHeard;
    const ownListeners = this.watch?.live ? 1 : 0;
    this.standAsideUntil = Infinity;
    this.runtime.store.release(hold.claim, keep, (error, listeners, repeated) => {
      // Sitting out one release per listening process makes the processes take turns.
      this.standAsideUntil = !error && listeners > ownListeners ? heardBefore + listeners : 0;
      this.wakeUnlessStandingAside();
      answer(error, listeners, repeated);
    });
  }

  private handOver(hold: Hold, to: Contender, streak: Hold['streak'], answer: Answer): void {
    const attempt = this.beginAttempt(to, false);
    const sentAt = now();
    this.runtime.store.handOver(hold.claim, attempt, (error, reply, repeated) => {
      // The misuse may be the next caller's alone, in which case the lock is still to be released.
      if (error?.fault === 'misuse') this.runtime.store.release(hold.claim, 0, answer);
      else answer(error, Math.min(reply, 0), repeated);
      this.stale ||= reply === NOT_HELD;
      this.onAnswer(to, attempt, sentAt, error, reply, streak);
    });
  }

  private wakeUnlessStandingAside(): void {
    if (this.releasesHeard >= this.standAsideUntil) this.wake();
    else if (this.queue.first) this.sleep(STAND_ASIDE);
  }

  private advance(): void {
    const { first } = this.queue;
    if (!first) return this.close();
    if (first.asking) return;
    const holder = first.claim.mode === 'exclusive' ? this.runtime.holds.first(first.key) : undefined;
    if (holder?.claim.mode === 'exclusive') this.sleep(TRUST_IN_LOCAL_HOLDER);
    else this.ask(first);
  }

  private ask(contender: Contender, follows = false): void {
    if (contender.leaving) return;
    const attempt = this.beginAttempt(contender, follows);
    const sentAt = now();
    this.runtime.store.acquire(attempt, (error, reply) =>
      this.onAnswer(contender, attempt, sentAt, error, reply),
    );
  }

  private beginAttempt(contender: Contender, follows: boolean): Attempt {
    if (contender === this.queue.first) {
      this.stale = false;
      if (this.timer) this.runtime.wheel.cancel(this.timer);
    }
    return contender.beginAttempt(follows);
  }

  private onAnswer(
    contender: Contender,
    attempt: Attempt,
    sentAt: number,
    error: StoreError | undefined,
    reply: number,
    streak?: Hold['streak'],
  ): void {
    const granted = !error && reply >= 0;
    contender.asking = false;
    contender.leftTraces ||= error ? error.reached : granted || attempt.waits;
    this.failure = error;
    if (contender.done) return this.runtime.releaser.onExpected(contender);
    if (granted && now() < deadlineOf(sentAt, attempt.lease))
      return this.admit(contender, attempt, sentAt, reply, streak);

    const failure = granted ? lateGrant(attempt.lease) : error;
    if (failure && (failure.fault !== 'transient' || contender.call.expired)) {
      return contender.fail(toLockError(failure, contender.key));
    }
    if (contender.call.expired) return contender.giveUp();
    contender.watchDeadline();
    if (contender !== this.queue.first) return;
    if (failure) this.sleep(RETRY_DELAY);
    else if (this.stale) this.ask(contender);
    else this.listen(contender, -reply);
  }

  private admit(
    contender: Contender,
    attempt: Attempt,
    sentAt: number,
    reply: number,
    streak: Hold['streak'],
  ): void {
    const { call, claim } = contender;
    const hold = new Hold(this.runtime, attempt, sentAt, call.options);
    hold.streak = streak;
    if (attempt.fencing) hold.token = reply;
    const level = new Level(hold, call.options);
    contender.finish();
    this.standAsideUntil = 0;
    // Callers that try once all ask at the same time. If each led, each would walk the whole line.
    if (!isSole(claim.mode) && !attempt.follows && !call.expired)
      this.letFollow(contender, claim.mode === 'read' ? Infinity : reply);
    this.runtime.holds.add(hold);
    this.leave(contender);
    // Only now that the line is in order: a loss wakes it, and runs users' listeners.
    this.runtime.holds.displaceBy(hold);
    call.onEntered(level, false);
  }

  /** Readers and permit holders run side by side, so as many as there is room for ask at once. */
  private letFollow(leader: Contender, room: number): void {
    for (let contender = this.queue.first, left = room; contender && left > 0; contender = contender.next) {
      if (contender === leader) continue;
      if (!contender.asking) this.ask(contender, true);
      left--;
    }
  }

  private listen(first: Contender, holderExpiresIn: number): void {
    this.watch ??= this.runtime.store.watch(first.claim, this);
    this.sleep(Math.min(holderExpiresIn, this.watch.live ? POLL : POLL_WITHOUT_MESSAGES));
    this.watch.open();
  }

  private sleep(time: number): void {
    this.runtime.wheel.schedule((this.timer ??= new Timer(this)), now() + time);
  }

  private close(): void {
    this.registry.delete(this.name);
    this.watch?.close();
    if (this.timer) this.runtime.wheel.cancel(this.timer);
  }
}

function lateGrant(lease: number): StoreError {
  return new StoreError(`the grant arrived only when its lease of ${lease} ms was over`, 'transient', true);
}
