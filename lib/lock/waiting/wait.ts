import { type Scheduler, type Timed, Timer, timerFor } from '../../common/timer.js';
import type { StoreError } from '../../store/store-error.js';

/** How long a call pauses after the store has failed it. */
export const RETRY_DELAY = 50;

/** The call that waits. */
export interface Caller {
  readonly deadline: number;
  /** Its signal has aborted, though the wait may not have been told yet. */
  readonly cancelled: boolean;
  /** Why it must not try again, if so. */
  refusal(key: string): unknown;
  onBusy(key: string, heldHere: boolean): void;
  onFailed(error: unknown): void;
}

/** `asking`: the store has yet to answer. `abandoned`: it has yet to, but the wait is over. */
export type WaitState = 'waiting' | 'asking' | 'abandoned' | 'ended';

/** A call's wait for one key. It ends once: with the key, as busy, or with an error. */
export abstract class Wait<C extends Caller = Caller> implements Timed {
  state: WaitState = 'waiting';
  // Hidden from printers, as it leads to every other timer.
  #timer: Timer | undefined = undefined;

  constructor(
    protected readonly caller: C,
    readonly key: string,
    protected readonly wheel: Scheduler,
  ) {}

  get over(): boolean {
    return this.state === 'ended' || this.state === 'abandoned';
  }

  /** It is over or about to be, so nothing is asked for it any more. */
  get leaving(): boolean {
    return this.over || this.caller.cancelled;
  }

  get expired(): boolean {
    return this.wheel.now() >= this.caller.deadline;
  }

  /** Whether to go on. A homemade signal may abort without an event, so the timer ends such a wait. */
  protected goesOn(): boolean {
    if (!this.over && this.caller.cancelled) this.watchDeadline(this.wheel.now());
    return !this.leaving;
  }

  /** Takes back whatever the wait has set in motion. */
  protected abstract withdraw(): void;
  protected abstract onDeadline(): void;

  /** Left until the call really has to wait, as most never do. */
  watchDeadline(at = this.caller.deadline): void {
    this.wheel.schedule((this.#timer ??= new Timer(this)), at);
  }

  onTimer(): void {
    const refusal = this.caller.refusal(this.key);
    if (refusal) this.fail(refusal);
    else this.onDeadline();
  }

  fail(error: unknown): void {
    Wait.failAll([this], () => error);
  }

  static failAll(waits: Wait[], errorFor: (key: string) => unknown): void {
    const open = waits.filter((wait) => !wait.over);
    // All first, or the end of one would bring the next to the front of its line, or hand it a lock.
    for (const wait of open) wait.end();
    for (const wait of open) {
      wait.withdraw();
      wait.caller.onFailed(errorFor(wait.key));
    }
  }

  /** Fails, unless another try may help and there is time for one. Says whether it did. */
  protected failIfFinal(error: StoreError): boolean {
    const final = error.fault !== 'transient' || (this.expired && !error.isShortPause);
    if (final) this.fail(error.toLockError(this.key));
    return final;
  }

  protected retryLater(retry: () => void, latest = Infinity): void {
    this.wheel.schedule(timerFor(retry), Math.min(this.wheel.now() + RETRY_DELAY, latest));
  }

  protected giveUp(heldHere: boolean): void {
    this.end();
    this.withdraw();
    this.caller.onBusy(this.key, heldHere);
  }

  protected end(): void {
    this.state = this.state === 'asking' ? 'abandoned' : 'ended';
    if (this.#timer) this.wheel.cancel(this.#timer);
  }
}
