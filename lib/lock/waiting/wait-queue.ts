import { RULES, sameShare, weightOf } from '../../common/mode.js';
import { Queue } from '../../common/queue.js';
import { type Timed, Timer } from '../../common/timer.js';
import type { AcquireAnswer, ReleaseAnswer } from '../../store/answers.js';
import type { Attempt, Claim, Reply, Turn, Watch, WatchListener } from '../../store/lock-store.js';
import { Pause, type StoreError } from '../../store/store-error.js';
import type { Hold } from '../../watchdog/hold.js';
import { type Call, KeyBusy, RETRY_DELAY } from '../call.js';
import { failAll } from '../calls.js';
import type { KeyAttempt } from '../key-attempt.js';
import { Contention } from './contention.js';
import type { WaitQueues } from './wait-queues.js';

// Release messages get lost, so the first waiter asks at least this often. That also tells Redis that it is alive.
const POLL = 1000;
const POLL_WITHOUT_MESSAGES = 100;
// A holder in this process will wake the queue. After this long it asks anyway, in case the lock was forced.
const TRUST_IN_LOCAL_HOLDER = 100;
// How long and how often a lock is handed on inside this process before others get their turn.
const LONGEST_STREAK = 25;
const MOST_HAND_OVERS = 256;
// How far down the queue a release looks for a waiter that has no attempt under way.
const FURTHEST_SUCCESSOR = 64;
// After leaving the lock to Redisson: how long to wait for a release before checking that somebody took it.
const STAND_ASIDE = 30;
// How long a semaphore's queue waits for a release before Redis checks every holder for one that has expired.
const FIRST_SEARCH = 250;

/** The calls of this process that want one key in one mode. Only the first asks Redis, and this says when. */
export class WaitQueue implements Timed, WatchListener {
  /** Why the latest attempt failed, if that was a passing fault of the store. */
  failure: StoreError | undefined = undefined;
  /** False while another queue polls for this one, as fair waiters each have their own. */
  polls = true;
  private readonly queue = new Queue<KeyAttempt>();
  private timer: Timer | undefined = undefined;
  private watch: Watch | undefined = undefined;
  /** Set once another process is known to want the key. */
  private contention: Contention | undefined = undefined;
  /** When the last "busy" said to ask again. */
  private retryAt = Infinity;
  private searchAt: number | undefined = undefined;
  /** Something happened while the first was asking, so a "busy" may be out of date. */
  private stale = false;
  /** The key has been found taken, or out of reach. Until then, all in the queue may be about to get it, and none counts as waiting. */
  private blocked = false;
  /** This process may be in the queue of processes that Redis keeps for the key. */
  private inProcessQueue = false;

  /** `claim` is that of the first caller. */
  constructor(
    private readonly context: WaitQueues,
    private readonly claim: Claim,
  ) {}

  /** Redisson learns of a release by its message, so this queue does not start any earlier. */
  get racesRedisson(): boolean {
    return this.contention?.allowsHandOver === false;
  }

  get asleep(): boolean {
    return this.queue.first?.asleep === true;
  }

  get listening(): boolean {
    return this.watch?.live === true;
  }

  join(waiter: KeyAttempt, triesAtOnce: boolean): void {
    const { key, mode } = this.claim;
    this.queue.add(waiter);
    if (triesAtOnce) return waiter.invite();
    if (this.blocked) this.countWaiters([waiter]);
    else if (RULES[mode].sole && this.context.waitersFor(key) > 0) this.onBlocked();
    if (this.queue.first === waiter) this.advance(false);
  }

  /** `handedOver`: it got the lock from a holder in this process, which shows nothing new about the key. */
  leave(waiter: KeyAttempt, handedOver = false): void {
    const wasFirst = this.queue.first === waiter;
    this.queue.remove(waiter);
    if (waiter.counted) this.context.countWaiter(this.claim.key, -1);
    const { first } = this.queue;
    // A lighter caller may fit where this one did not.
    if (first) return wasFirst ? this.advance(handedOver && sameShare(first.claim, waiter.claim)) : undefined;
    this.context.onEmpty(this.claim);
    this.watch?.close();
    if (this.timer) this.context.wheel.cancel(this.timer);
    this.leaveProcessQueue();
  }

  /** How a caller that will wait asks for its turn among the processes, if it needs to. */
  turn(): Turn | undefined {
    const { context, claim, contention } = this;
    if (RULES[claim.mode].takesTurns === 'never' || !(contention || context.mayBeContended(claim)))
      return undefined;
    // Don't join the Redis queue while yielding or holding: other processes would wait for us in vain.
    if (contention?.standsAside || this.heldHere) return { process: context.process, patience: 0 };
    this.inProcessQueue = true;
    const lag = this.listening ? 0 : POLL_WITHOUT_MESSAGES;
    return { process: context.process, patience: contention?.patience(lag) ?? 2 * lag };
  }

  /** Whether it is time for Redis to check every holder of a semaphore for expiry. */
  get searches(): boolean {
    return this.searchAt !== undefined && this.context.wheel.now() >= this.searchAt;
  }

  onAsking(waiter: KeyAttempt): void {
    if (waiter !== this.queue.first) return;
    this.stale = false;
    if (this.timer) this.context.wheel.cancel(this.timer);
  }

  /** For every answer to a try, also one that comes after its caller has left. */
  onAnswer(answer: AcquireAnswer, { turn, thorough }: Attempt, sentAt: number): void {
    const time = answer.type === 'busy' || this.contention ? this.context.wheel.now() : sentAt;
    if (turn) this.inProcessQueue = answer.type !== 'granted' && (this.inProcessQueue || turn.patience > 0);
    if (!this.queue.first) return this.leaveProcessQueue();
    if (answer.type === 'failed') return;
    if (answer.type === 'busy') this.contention ??= new Contention(this.claim.mode, this.context.wheel);
    this.contention?.onAnswer(answer.type === 'granted', time - sentAt, answer.peers ?? 0);
    if (!RULES[this.claim.mode].counted) return;
    if (thorough) this.searchAt = time + (answer.type === 'busy' ? answer.retryIn : POLL);
    else if (answer.type === 'busy') this.searchAt ??= time + FIRST_SEARCH;
  }

  /** Readers and permit holders run side by side, so as many as there is `room` for follow at once. */
  letFollow(leader: KeyAttempt, room: number): void {
    for (let waiter = this.queue.first, left = room; waiter && left > 0; waiter = waiter.next) {
      if (waiter === leader) continue;
      left -= weightOf(waiter.claim);
      if (left >= 0 && waiter.asleep) waiter.invite(true);
    }
  }

  onBusy(waiter: KeyAttempt, retryIn: number): void {
    if (waiter !== this.queue.first) return;
    if (retryIn > 0) this.onBlocked();
    if (waiter.call.mustUnwind) return;
    if (this.stale || retryIn === 0) return waiter.invite();
    this.watch ??= this.context.store.watch(this.claim, this);
    this.retryAt = this.context.wheel.now() + retryIn;
    if (this.polls) this.poll(retryIn);
    this.watch.open();
  }

  onFailure(waiter: KeyAttempt): void {
    const cause = this.failure?.cause;
    if (waiter !== this.queue.first) return;
    this.sleep(cause instanceof Pause ? cause.retryIn : RETRY_DELAY);
    this.onBlocked();
  }

  startPolling(): void {
    this.polls = true;
    if (this.asleep && !this.failure) this.poll(POLL);
  }

  listenAgain(): void {
    if (!this.listening) this.watch?.open();
  }

  onTimer(): void {
    // Without a subscription no release is heard, so each poll counts as one. Otherwise this would yield for ever.
    if (this.watch?.live === false) this.contention?.onReleaseHeard();
    this.contention?.onSilence();
    this.onMaybeFree();
  }

  onMaybeFree(): void {
    const { first } = this.queue;
    if (first?.asking) this.stale = true;
    else first?.invite();
  }

  onRelease(): void {
    this.contention?.onReleaseHeard();
    this.onFreed();
  }

  onFreed(): void {
    if (!this.contention?.standsAside) this.onMaybeFree();
    else if (this.queue.first) this.sleep(STAND_ASIDE);
  }

  /** Releases a hold that this queue waits for, or hands it to the first waiter that is ready. */
  release(hold: Hold, keep: number, reply: Reply<ReleaseAnswer>): void {
    const { wheel, store } = this.context;
    const contention = (this.contention ??= new Contention(this.claim.mode, wheel));
    const { since, holds } = hold.streak ?? { since: hold.grantedAt, holds: 0 };
    const mayGoOn =
      holds < MOST_HAND_OVERS && wheel.now() - since < LONGEST_STREAK && contention.allowsHandOver;
    const successor = mayGoOn && keep === 0 && !hold.loss && this.findSuccessor(hold.claim);
    if (successor)
      return successor.invite(false, { from: hold, streak: { since, holds: holds + 1 }, onReleased: reply });

    const ownListeners = this.listening ? 1 : 0;
    contention.onReleasing();
    store.release(hold.claim, keep, (answer) => {
      const listeners = answer.type === 'released' && this.context.sharedWithRedisson ? answer.listeners : 0;
      contention.onReleased(listeners, ownListeners);
      reply(answer);
    });
  }

  /** The waiter to hand the lock to. Never one behind a waiter of another weight, which would starve. */
  private findSuccessor(held: Claim): KeyAttempt | undefined {
    let waiter = this.queue.first;
    if (!RULES[this.claim.mode].sole) {
      for (let passed = 0; waiter?.asking && passed < FURTHEST_SUCCESSOR; passed++) {
        if (!sameShare(waiter.claim, held)) return undefined;
        waiter = waiter.next;
      }
      if (waiter && !sameShare(waiter.claim, held)) return undefined;
    }
    return waiter?.asleep && !waiter.mayBeStored && !waiter.call.leaving ? waiter : undefined;
  }

  /** Whether the sole holder is in this process. */
  private get heldHere(): boolean {
    const { key, mode } = this.claim;
    return RULES[mode].sole && this.context.holds.first(key)?.claim.mode === mode;
  }

  private advance(handedOver: boolean): void {
    if (!this.asleep) return;
    if (this.heldHere && RULES[this.claim.mode].handsOver) {
      this.sleep(TRUST_IN_LOCAL_HOLDER);
      this.onBlocked();
    } else if (handedOver && this.watch && !this.stale) this.poll(this.retryAt - this.context.wheel.now());
    else this.queue.first!.invite();
  }

  private onBlocked(): void {
    if (this.blocked) return;
    this.blocked = true;
    this.countWaiters(this.queue.toArray().filter(({ call }) => !call.expired && !call.mustUnwind));
  }

  /** Fails those that find their `maxWaiters` reached. */
  private countWaiters(waiters: KeyAttempt[]): void {
    const { context, claim } = this;
    const refused: Call[] = [];
    for (const waiter of waiters) {
      waiter.counted = context.waitersFor(claim.key) < waiter.call.options.maxWaiters;
      if (waiter.counted) context.countWaiter(claim.key, 1);
      else refused.push(waiter.call);
    }
    if (refused.length > 0) failAll(refused, () => new KeyBusy(claim.key, 'waiters'));
  }

  private poll(atTheLatest: number): void {
    const untilSearch = this.searchAt === undefined ? POLL : this.searchAt - this.context.wheel.now();
    this.sleep(Math.min(atTheLatest, untilSearch, this.listening ? POLL : POLL_WITHOUT_MESSAGES));
  }

  private sleep(time: number): void {
    const { wheel } = this.context;
    wheel.schedule((this.timer ??= new Timer(this)), wheel.now() + time);
  }

  private leaveProcessQueue(): void {
    if (this.inProcessQueue) this.context.store.leaveProcessQueue(this.claim, this.context.process);
    this.inProcessQueue = false;
  }
}
