import { isStrict, RULES } from '../common/mode.js';
import type { Linked } from '../common/queue.js';
import {
  type AcquireAnswer,
  errorOf,
  GRANTED,
  HANDED_OVER,
  RELEASED,
  type ReleaseAnswer,
} from '../store/answers.js';
import type { Attempt as StoreAttempt, Claim, Reply } from '../store/lock-store.js';
import type { Hold, Streak } from '../watchdog/hold.js';
import type { Answer, Attempt, Granted } from './acquire.js';
import type { Call } from './call.js';
import type { WaitQueue } from './waiting/wait-queue.js';

// How long ago the store may have confirmed a lock that is passed on. A forced release can go unheard for this long.
const FRESH_FOR = 25;

/** A hold of this process that has ended, and goes to the next caller without ever being free. */
export interface HandOver {
  readonly from: Hold;
  readonly streak: Streak;
  readonly onReleased: Reply<ReleaseAnswer>;
}

/** Asks for one key, as a member of this process's queue for it. */
export class KeyAttempt implements Attempt, Linked<KeyAttempt> {
  previous: KeyAttempt | undefined = undefined;
  next: KeyAttempt | undefined = undefined;
  readonly queued = true;
  readonly claim: Claim;
  readonly queue: WaitQueue;
  /** The queue has told it to try, and it has yet to. */
  invited = false;
  /** Redis has yet to answer. */
  asking = false;
  /** Redis may have something in this owner's name: a place in a queue, or a grant whose reply was lost. */
  mayBeStored = false;
  /** It is known to wait, and so counts against the `maxWaiters` of later calls. */
  counted = false;
  /** It follows a reader or permit holder that has just got in. */
  private follows = false;
  private handOver: HandOver | undefined = undefined;
  /** Of the latest attempt. */
  private sent!: StoreAttempt;
  private streak: Streak | undefined = undefined;
  private answer!: AcquireAnswer;

  constructor(
    readonly call: Call,
    readonly key: string,
  ) {
    this.claim = call.claimOn(key);
    this.queue = call.context.queues.for(this.claim);
  }

  /** It is waiting to be told to try. */
  get asleep(): boolean {
    return !this.asking && !this.call.mustUnwind;
  }

  join(): void {
    // A call that will not wait goes ahead of the queue.
    this.queue.join(this, this.call.expired);
  }

  invite(follows = false, handOver?: HandOver): void {
    this.invited = true;
    this.follows = follows;
    this.handOver ??= handOver;
    this.call.wake();
  }

  send(sentAt: number, reply: (answer: Answer) => void): void {
    const { call, claim, queue, follows, handOver } = this;
    const { store, holds } = call.context;
    const last = !handOver && sentAt >= call.deadline;
    const waits = !handOver && !last;
    const attempt = (this.sent = {
      claim,
      lease: call.lease,
      fencing: call.fencing,
      waits: waits && RULES[claim.mode].queued !== 'nobody',
      follows,
      thorough: last || (waits && queue.searches),
      turn: waits ? queue.turn() : undefined,
    });
    this.invited = this.follows = false;
    this.streak = handOver?.streak;
    if (handOver && this.canStartUnder(handOver.from, sentAt)) {
      // `handOver` stays set until `accept`, so that it is released if the call gets no further.
      this.answer = GRANTED;
      return reply({ type: 'granted', sentAt: handOver.from.expiresAt - call.lease, lease: call.lease });
    }
    this.handOver = undefined;
    this.asking = true;

    const onAnswer = (answer: AcquireAnswer): void => {
      const error = errorOf(answer);
      // A refusal may be about this call's own options, so the others in the queue must ask for themselves.
      queue.failure = error?.fault === 'transient' ? error : undefined;
      this.mayBeStored ||= error
        ? error.reached
        : answer.type !== 'busy' || attempt.waits || answer.unsure === true;
      this.asking = false;
      this.answer = answer;
      if (answer.type === 'granted') return reply({ type: 'granted', sentAt, lease: attempt.lease });
      if (answer.type === 'busy') holds.onSeenBusy(this.key, answer.retryIn);
      // A hand-over does not look at every holder, so its "busy" is not the last word.
      reply(handOver && answer.type === 'busy' ? { ...answer, inconclusive: true } : answer);
    };

    if (handOver) return this.sendHandOver(handOver, onAnswer);
    queue.onAsking(this);
    store.acquire(attempt, (answer) => {
      queue.onAnswer(answer, attempt, sentAt);
      onAnswer(answer);
    });
  }

  accept({ sentAt }: Granted): Hold[] {
    const { call, answer, handOver } = this;
    const { holds, wheel } = call.context;
    const token = answer.type === 'granted' ? answer.token : undefined;
    const hold = holds.add(this.sent, handOver ? wheel.now() : sentAt, call.options, token, sentAt);
    hold.streak = this.streak;
    this.handOver = undefined;
    if (handOver) hold.takeOver(handOver.from, handOver.onReleased);
    return [hold];
  }

  giveBack(): void {
    if (this.mayBeStored) this.call.context.releaser.abandon(this.claim, this.call.lease);
  }

  onFailure(): void {
    this.declineHandOver();
    this.queue.onFailure(this);
  }

  leave(granted: boolean): void {
    const { queue, call, answer, streak } = this;
    this.declineHandOver();
    // Calls that try only once all ask at the same time. If each led the others in, each would walk the whole queue.
    const leads = granted && !RULES[this.claim.mode].sole && !streak && !this.sent.follows && !call.expired;
    if (leads) queue.letFollow(this, (answer.type === 'granted' ? answer.room : undefined) ?? Infinity);
    queue.leave(this, granted && streak !== undefined);
  }

  /** If the call could not take a lock over that it was offered, that is released after all. */
  private declineHandOver(): void {
    const { handOver } = this;
    this.handOver = undefined;
    if (handOver) this.call.context.store.release(handOver.from.claim, 0, handOver.onReleased);
  }

  /** Whether the lock can be passed on: the call starts under what the store has for `from`, without waiting for an answer. */
  private canStartUnder(from: Hold, time: number): boolean {
    const { call, claim } = this;
    const { lease, options } = call;
    // Each of these has the store write or check something for this call alone. The renewal thread knows only its owner.
    if (call.fencing || options.leaseTime !== undefined || options.holdAtLeast > 0) return false;
    if (call.survivesBlocks || !isStrict(claim) || from.longestLease !== lease) return false;
    if (lease !== from.watchdogTimeout || time - (from.expiresAt - lease) >= FRESH_FOR) return false;
    // In this order, as asking the store can show that the hold has lapsed.
    return call.context.store.allowsPassOn(claim.key) && from.plain;
  }

  private sendHandOver({ from, onReleased }: HandOver, onAnswer: Reply<AcquireAnswer>): void {
    const { store } = this.call.context;
    store.handOver(from.claim, this.sent, (answer) => {
      // The misuse may be this call's alone, in which case the lock is still to be released.
      if (errorOf(answer)?.fault === 'misuse') store.release(from.claim, 0, onReleased);
      else onReleased(answer.type === 'granted' ? HANDED_OVER : answer.type === 'busy' ? RELEASED : answer);
      // The lock that was to be handed over is gone, so the key may be free: try again at once.
      onAnswer(answer.type === 'not-held' ? { type: 'busy', retryIn: 0 } : answer);
    });
  }
}
