import { type Scheduler, timerFor } from '../common/timer.js';
import type { Claim, LockStore } from '../store/lock-store.js';

export const RETRY_DELAY = 250;
// How long Redis keeps a silent waiter in a queue: PATIENCE in the scripts.
const QUEUE_ENTRY_LIFETIME = 8000;

/** Runs once the store has answered a release. `held`: it found the hold. */
type OnAnswered = (held: boolean) => void;

/** Sends the releases that no caller waits for, and retries them while the store is out of reach. */
export class Releaser {
  private unfinished = 0;
  private retries: 'on' | 'off' | 'until-closed' = 'on';

  constructor(
    private readonly store: LockStore,
    private readonly wheel: Scheduler,
  ) {}

  get idle(): boolean {
    return this.unfinished === 0;
  }

  /** Counts the attempts that are under way for callers who gave up. They may yet be granted. */
  expect(attempts: 1 | -1): void {
    this.unfinished += attempts;
  }

  /** Removes whatever the store may have in the name of a caller that gave up. */
  abandon(claim: Claim, lease: number): void {
    this.release(claim, undefined, this.wheel.now() + Math.max(lease, QUEUE_ENTRY_LIFETIME));
  }

  release(claim: Claim, keepUntil: number | undefined, giveUpAt: number, then?: OnAnswered): void {
    this.unfinished++;
    this.send(claim, keepUntil, giveUpAt, then);
  }

  /**
   * Frees a key that was on its way from one owner to the next, whichever of them has it.
   * The first goes first: once it is gone, a transfer that arrives late finds nothing to give to the second.
   */
  releaseEither(from: Claim, to: string, keepUntil: number | undefined, giveUpAt: number): void {
    const releaseNext = (): void => this.release({ ...from, owner: to }, keepUntil, giveUpAt);
    this.release(from, keepUntil, giveUpAt, () => {
      const keep = timeUntil(keepUntil, this.wheel);
      if (keep === 0) return releaseNext();
      // Under `holdAtLeast` a release leaves the first owner there, so the remainder has to move on.
      this.unfinished++;
      this.store.park(from, to, keep, () => {
        this.unfinished--;
        releaseNext();
      });
    });
  }

  retry(claim: Claim, keepUntil: number | undefined, giveUpAt: number, then?: OnAnswered): void {
    const time = this.wheel.now();
    if (time >= giveUpAt || this.retries === 'off') return;
    this.unfinished++;
    this.wheel.schedule(
      timerFor(() => this.send(claim, keepUntil, giveUpAt, then)),
      time + RETRY_DELAY,
    );
  }

  /** From now on, a lock whose release fails is left to expire. */
  stopRetrying(): void {
    if (this.retries === 'on') this.retries = 'off';
  }

  /** For the shutdown hooks that run after the module's own. Their releases have what is left of `shutdownTimeout`. */
  retryUntilClosed(): void {
    this.retries = 'until-closed';
  }

  private send(claim: Claim, keepUntil: number | undefined, giveUpAt: number, then?: OnAnswered): void {
    this.store.release(claim, timeUntil(keepUntil, this.wheel), (answer) => {
      this.unfinished--;
      if (answer.type !== 'failed') then?.(answer.type === 'released');
      else if (answer.error.fault !== 'misuse') this.retry(claim, keepUntil, giveUpAt, then);
    });
  }
}

export function timeUntil(time: number | undefined, clock: Scheduler): number {
  return time === undefined ? 0 : Math.max(Math.ceil(time - clock.now()), 0);
}
