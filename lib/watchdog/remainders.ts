import { type Scheduler, timerFor } from '../common/timer.js';
import type { LockStore } from '../store/lock-store.js';
import type { Hold } from './hold.js';
import { RETRY_DELAY, timeUntil } from './releaser.js';

/** Released holds that `holdAtLeast` keeps in the store. They have no timer, which would keep the process alive. */
export class Remainders {
  private holds: Hold[] = [];
  private sweepAt = 0;

  constructor(
    private readonly store: LockStore,
    private readonly wheel: Scheduler,
  ) {}

  get any(): boolean {
    return this.sweep().length > 0;
  }

  add(hold: Hold): void {
    if (this.holds.push(hold) > this.sweepAt) this.sweep();
  }

  doubt(affects: (key: string) => boolean): void {
    for (const hold of this.sweep()) if (affects(hold.claim.key)) this.verify(hold);
  }

  /** Drops the holds whose time is over, and returns the others. */
  sweep(): Hold[] {
    const time = this.wheel.now();
    this.holds = this.holds.filter(({ keepUntil, lost }) => keepUntil! > time && !lost);
    this.sweepAt = this.holds.length * 2;
    return this.holds;
  }

  private verify(hold: Hold): void {
    const { store, wheel } = this;
    const left = timeUntil(hold.keepUntil, wheel);
    if (left === 0) return;
    store.update(hold.claim, hold.storedDepth, left, 'renewal', (answer) => {
      if (answer.type === 'not-held' || answer.type === 'evicted') {
        if (wheel.now() < Math.min(hold.keepUntil!, hold.expiresAt)) hold.lose('removed');
      } else if (answer.type === 'failed' && answer.error.fault === 'transient') {
        wheel.schedule(
          timerFor(() => this.verify(hold)),
          wheel.now() + RETRY_DELAY,
        );
      }
    });
  }
}
