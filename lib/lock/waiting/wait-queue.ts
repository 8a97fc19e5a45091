import { RULES } from '../../common/mode.js';
import { Queue } from '../../common/queue.js';
import { sameShare, weightOf } from '../../common/share.js';
import { type Timed, Timer } from '../../common/timer.js';
import type { AcquireAnswer, ReleaseAnswer } from '../../store/answers.js';
import type { Attempt, Claim, Reply, Turn, Watch, WatchListener } from '../../store/lock-store.js';
import { Pause, type StoreError } from '../../store/store-error.js';
import type { Hold } from '../../watchdog/hold.js';
import { RETRY_DELAY } from '../call.js';
import type { KeyAttempt } from '../key-attempt.js';
import { Rivalry } from './rivalry.js';
import type { WaitQueues } from './wait-queues.js';

// Messages get lost, so the first in line asks at least this often. It is also a waiter's sign of life.
const POLL = 1000;
const POLL_WITHOUT_MESSAGES = 100;
// A holder in this process will wake the line. After this long it asks anyway, in case the lock is forced.
const TRUST_IN_LOCAL_HOLDER = 100;
// How long and how often a lock is handed on inside this process before others get their turn.
const LONGEST_STREAK = 25;
const MOST_HAND_OVERS = 256;
// How far down the line a release looks for a caller that is not asking already.
const FURTHEST_HEIR = 64;
// How long a line that stands aside waits for the next release before it checks that somebody took the lock.
const STAND_ASIDE = 30;
// How long a line waits for a release before it has the store look at every holder for one that has expired.
const FIRST_SEARCH = 250;

/** The callers of this process that want one key in one mode. It says when the first of them tries. */
export class WaitQueue implements Timed, WatchListener {
  /** Why the latest attempt failed, if that was a passing fault of the store. */
  failure: StoreError | undefined = undefined;
  /** False while another line polls for this one. */
  polls = true;
  private readonly queue = new Queue<KeyAttempt>();
  private timer: Timer | undefined = undefined;
  private watch: Watch | undefined = undefined;
  /** From the first sign of other processes on. */
  private rivalry: Rivalry | undefined = undefined;
  /** When the last "busy" said to ask again. */
  private retryAt = Infinity;
  private searchAt: number | undefined = undefined;
  /** Something happened while the first was asking, so a "busy" may be out of date. */
  private stale = false;
  /** The store may have this process in its row. */
  private inRow = false;

  /** `claim` is that of the first caller. */
  constructor(
    private readonly context: WaitQueues,
    private readonly claim: Claim,
  ) {}

  /** Rivals learn of a release by its message, so this line does not start any earlier. */
  get racesRivals(): boolean {
    return this.rivalry?.allowsHandOver === false;
  }

  get asleep(): boolean {
    return this.queue.first?.asleep === true;
  }

  get listening(): boolean {
    return this.watch?.live === true;
  }

  join(waiter: KeyAttempt, triesAtOnce: boolean): void {
    this.queue.add(waiter);
    if (triesAtOnce) waiter.try();
    else if (this.queue.first === waiter) this.advance(false);
  }

  /** `inherited`: it was handed its lock, which has shown nothing new of the key. */
  leave(waiter: KeyAttempt, inherited = false): void {
    const wasFirst = this.queue.first === waiter;
    this.queue.remove(waiter);
    const { first } = this.queue;
    // A lighter caller may fit where this one did not.
    if (first) return wasFirst ? this.advance(inherited && sameShare(first.claim, waiter.claim)) : undefined;
    this.context.onEmpty(this.claim);
    this.watch?.close();
    if (this.timer) this.context.wheel.cancel(this.timer);
    this.leaveRow();
  }

  /** How a caller that will wait asks for its turn among the processes, if it needs to. */
  turn(): Turn | undefined {
    const { context, claim, rivalry } = this;
    if (RULES[claim.mode].takesTurns === 'never' || !(rivalry || context.mayBeContended(claim)))
      return undefined;
    // In the row it would be waited for, though it is not going to come.
    if (rivalry?.standsAside || this.heldHere) return { process: context.process, patience: 0 };
    this.inRow = true;
    const lag = this.listening ? 0 : POLL_WITHOUT_MESSAGES;
    return { process: context.process, patience: rivalry?.patience(lag) ?? 2 * lag };
  }

  /** Whether it is time to look at every holder. */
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
    const time = answer.type === 'busy' || this.rivalry ? this.context.wheel.now() : sentAt;
    if (turn) this.inRow = answer.type !== 'granted' && (this.inRow || turn.patience > 0);
    if (!this.queue.first) return this.leaveRow();
    if (answer.type === 'failed') return;
    if (answer.type === 'busy') this.rivalry ??= new Rivalry(this.claim.mode, this.context.wheel);
    this.rivalry?.onAnswer(answer.type === 'granted', time - sentAt, answer.peers ?? 0);
    if (!RULES[this.claim.mode].counted) return;
    if (thorough) this.searchAt = time + (answer.type === 'busy' ? answer.retryIn : POLL);
    else if (answer.type === 'busy') this.searchAt ??= time + FIRST_SEARCH;
  }

  /** Readers and permit holders run side by side, so as many as there is `room` for follow at once. */
  letFollow(leader: KeyAttempt, room: number): void {
    for (let waiter = this.queue.first, left = room; waiter && left > 0; waiter = waiter.next) {
      if (waiter === leader) continue;
      left -= weightOf(waiter.claim);
      if (left >= 0 && waiter.asleep) waiter.try(true);
    }
  }

  onBusy(waiter: KeyAttempt, retryIn: number): void {
    if (waiter !== this.queue.first) return;
    if (this.stale || retryIn === 0) return waiter.try();
    this.watch ??= this.context.store.watch(this.claim, this);
    this.retryAt = this.context.wheel.now() + retryIn;
    if (this.polls) this.poll(retryIn);
    this.watch.open();
  }

  onFailure(waiter: KeyAttempt): void {
    const cause = this.failure?.cause;
    if (waiter === this.queue.first) this.sleep(cause instanceof Pause ? cause.retryIn : RETRY_DELAY);
  }

  startPolling(): void {
    this.polls = true;
    if (this.asleep && !this.failure) this.poll(POLL);
  }

  listenAgain(): void {
    if (!this.listening) this.watch?.open();
  }

  onTimer(): void {
    // A line that hears no releases would sit out for ever, so each of its polls counts as one.
    if (this.watch?.live === false) this.rivalry?.onReleaseHeard();
    this.rivalry?.onSilence();
    this.onGap();
  }

  onGap(): void {
    const { first } = this.queue;
    if (first?.asking) this.stale = true;
    else first?.try();
  }

  onRelease(): void {
    this.rivalry?.onReleaseHeard();
    this.onFreed();
  }

  onFreed(): void {
    if (!this.rivalry?.standsAside) this.onGap();
    else if (this.queue.first) this.sleep(STAND_ASIDE);
  }

  /** Releases a hold that this line waits for, or hands it to the first who is ready. */
  release(hold: Hold, keep: number, reply: Reply<ReleaseAnswer>): void {
    const { wheel, store } = this.context;
    const rivalry = (this.rivalry ??= new Rivalry(this.claim.mode, wheel));
    const { since, holds } = hold.streak ?? { since: hold.grantedAt, holds: 0 };
    const mayGoOn = holds < MOST_HAND_OVERS && wheel.now() - since < LONGEST_STREAK && rivalry.allowsHandOver;
    const heir = mayGoOn && keep === 0 && !hold.loss && this.findHeir(hold.claim);
    if (heir) return heir.try(false, { from: hold, streak: { since, holds: holds + 1 }, onReleased: reply });

    const ownListeners = this.listening ? 1 : 0;
    rivalry.onReleasing();
    store.release(hold.claim, keep, (answer) => {
      const listeners = answer.type === 'released' && this.context.sharedWithRedisson ? answer.listeners : 0;
      rivalry.onReleased(listeners, ownListeners);
      reply(answer);
    });
  }

  /** Never one behind a caller with another share, who would starve if the permits went past it. */
  private findHeir(held: Claim): KeyAttempt | undefined {
    let waiter = this.queue.first;
    if (!RULES[this.claim.mode].sole) {
      for (let passed = 0; waiter?.asking && passed < FURTHEST_HEIR; passed++) {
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

  private advance(inherited: boolean): void {
    if (!this.asleep) return;
    if (this.heldHere && RULES[this.claim.mode].handsOver) this.sleep(TRUST_IN_LOCAL_HOLDER);
    else if (inherited && this.watch && !this.stale) this.poll(this.retryAt - this.context.wheel.now());
    else this.queue.first!.try();
  }

  private poll(atTheLatest: number): void {
    const untilSearch = this.searchAt === undefined ? POLL : this.searchAt - this.context.wheel.now();
    this.sleep(Math.min(atTheLatest, untilSearch, this.listening ? POLL : POLL_WITHOUT_MESSAGES));
  }

  private sleep(time: number): void {
    const { wheel } = this.context;
    wheel.schedule((this.timer ??= new Timer(this)), wheel.now() + time);
  }

  private leaveRow(): void {
    if (this.inRow) this.context.store.leaveRow(this.claim, this.context.process);
    this.inRow = false;
  }
}
