import { RULES } from '../../common/mode.js';
import type { Hold, Streak } from '../../watchdog/hold.js';
import {
  type AcquireAnswer,
  errorOf,
  type Granted,
  HANDED_OVER,
  RELEASED,
  type ReleaseAnswer,
} from '../../store/answers.js';
import type { Attempt, Claim, Reply } from '../../store/lock-store.js';
import type { StoreError } from '../../store/store-error.js';
import { GrantWait, type Taker } from './grant-wait.js';
import type { WaitQueue, Waiter } from './wait-queue.js';
import type { WaitQueues } from './wait-queues.js';
import { RETRY_DELAY } from './wait.js';

export interface Acquirer extends Taker {
  /** Whether to pass this grant over and ask once more, even after the deadline. */
  passesOver(sentAt: number, lease: number): boolean;
  onGranted(hold: Hold): void;
}

// The lock that was to be handed over is gone, so it may be free.
const WORTH_A_TRY: AcquireAnswer = { type: 'busy', retryIn: 0 };

/** A new owner's way to one key: try, check the answer, and wait for the line's call to try again. */
export class Acquisition extends GrantWait<Acquirer> implements Waiter {
  previous: Waiter | undefined = undefined;
  next: Waiter | undefined = undefined;
  /** The store may have something in this owner's name: a place in a queue, or a grant that went unheard. */
  leftTraces = false;
  private readonly queue: WaitQueue;
  /** It has been told "busy" after its deadline, and tries once more. */
  private overtime = false;

  constructor(
    caller: Acquirer,
    readonly claim: Claim,
    protected readonly context: WaitQueues,
  ) {
    super(caller, claim.key, context.wheel);
    this.queue = context.for(claim);
  }

  start(): void {
    // One that will not wait goes ahead of the line.
    this.queue.join(this, this.expired);
    if (this.state === 'waiting') this.watchDeadline();
  }

  try(follows = false): void {
    if (!this.goesOn()) return;
    const { queue, claim } = this;
    const sentAt = this.wheel.now();
    const last = sentAt >= this.caller.deadline;
    const waits = !last && RULES[claim.mode].queued !== 'nobody';
    const { lease, fencing } = this;
    const attempt = {
      claim,
      lease,
      fencing,
      waits,
      follows,
      thorough: last || queue.searches,
      turn: last ? undefined : queue.turn(),
    };
    this.state = 'asking';
    queue.onAsking(this);
    this.context.store.acquire(attempt, (answer) => {
      queue.onAnswer(answer, attempt, sentAt);
      this.check(answer, attempt, sentAt);
    });
  }

  /** A try that releases the hold before it in the same step. */
  inherit(hold: Hold, streak: Streak, onReleased: Reply<ReleaseAnswer>): void {
    const { store } = this.context;
    const { claim, lease, fencing } = this;
    const attempt = { claim, lease, fencing, waits: false, follows: false, thorough: false, turn: undefined };
    const sentAt = this.wheel.now();
    this.state = 'asking';
    store.handOver(hold.claim, attempt, (answer) => {
      // The misuse may be this caller's alone, in which case the lock is still to be released.
      if (errorOf(answer)?.fault === 'misuse') store.release(hold.claim, 0, onReleased);
      else onReleased(answer.type === 'granted' ? HANDED_OVER : answer.type === 'busy' ? RELEASED : answer);
      this.check(answer.type === 'not-held' ? WORTH_A_TRY : answer, attempt, sentAt, streak);
    });
  }

  private check(answer: AcquireAnswer, attempt: Attempt, sentAt: number, streak?: Streak): void {
    const error = errorOf(answer);
    // A refusal may be about this caller's own options, so the others in line must ask for themselves.
    this.queue.failure = error?.fault === 'transient' ? error : undefined;
    this.leftTraces ||= error ? error.reached : answer.type === 'granted' || attempt.waits;
    this.leftTraces ||= answer.type === 'busy' && answer.unsure === true;
    if (answer.type === 'busy') this.context.holds.onSeenBusy(this.key, answer.retryIn);
    if (!this.acceptAnswer()) return;
    if (answer.type === 'failed') return this.retry(answer.error);
    if (answer.type === 'busy') {
      if (!this.expired) return this.wait(answer.retryIn);
      return sentAt >= this.caller.deadline && !streak ? this.giveUp(this.heldHere) : this.tryAfresh();
    }
    if (this.caller.passesOver(sentAt, attempt.lease)) return this.try();
    const late = this.tooLate(sentAt, attempt.lease);
    if (late) this.retry(late);
    else this.admit(answer, attempt, sentAt, streak);
  }

  /** A "busy" from before the deadline may have lain unread for long. */
  private tryAfresh(): void {
    const { storeTimeout } = this.context.settings;
    const [promised, time] = [this.caller.deadline + storeTimeout, this.wheel.now()];
    this.overtime = true;
    this.watchDeadline(time < promised ? promised : time + storeTimeout);
    this.try();
  }

  private wait(retryIn: number): void {
    this.watchDeadline();
    this.queue.onBusy(this, retryIn);
  }

  private retry(error: StoreError): void {
    if (this.failIfFinal(error)) return;
    this.overtime = false;
    // Past its deadline it is waiting through a short pause.
    this.watchDeadline(this.expired ? this.wheel.now() + RETRY_DELAY : undefined);
    this.queue.onFailure(this);
  }

  private admit(
    { token, room = Infinity }: Granted,
    attempt: Attempt,
    sentAt: number,
    streak?: Streak,
  ): void {
    const { holds } = this.context;
    const hold = holds.add(attempt, sentAt, this.caller.options, token);
    hold.streak = streak;
    this.end();
    // Callers that try once all ask at the same time. If each led, each would walk the whole line.
    if (!RULES[this.claim.mode].sole && !streak && !attempt.follows && !this.expired)
      this.queue.letFollow(this, room);
    this.queue.leave(this, streak !== undefined);
    // Only now that the line is in order: a loss wakes it, and runs users' listeners.
    holds.displaceBy(hold);
    this.caller.onGranted(hold);
  }

  /** A last try, so that nobody is told "busy" when the truth is that the store is down. */
  protected onDeadline(): void {
    if (this.overtime) return this.giveUp(this.heldHere);
    if (this.state === 'asking') return;
    const { failure } = this.queue;
    if (failure && !failure.isShortPause) this.fail(failure.toLockError(this.key));
    else this.try();
  }

  protected override withdraw(): void {
    super.withdraw();
    this.queue.leave(this);
  }

  private get fencing(): boolean {
    return this.caller.fencing;
  }

  private get heldHere(): boolean {
    return this.context.holds.first(this.key) !== undefined;
  }

  protected removeTraces(): void {
    if (this.leftTraces) this.context.releaser.abandon(this.claim, this.caller.lease);
  }
}
