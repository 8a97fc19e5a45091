import type { Scheduler } from '../common/timer.js';

const LEAST_TO_SWEEP = 1000;

/** Keys that are taken without a hold of this process, as far as it has heard, and until when. */
export class KnownBusyKeys {
  private readonly until = new Map<string, number>();
  private sweepAt = LEAST_TO_SWEEP;

  constructor(private readonly clock: Pick<Scheduler, 'now'>) {}

  has(key: string): boolean {
    return (this.until.get(key) ?? -Infinity) > this.clock.now();
  }

  add(key: string, until: number): void {
    if (this.until.set(key, until).size < this.sweepAt) return;
    const time = this.clock.now();
    for (const [seen, end] of this.until) if (end <= time) this.until.delete(seen);
    this.sweepAt = Math.max(this.until.size * 2, LEAST_TO_SWEEP);
  }

  forget(key: string): void {
    if (this.until.size > 0) this.until.delete(key);
  }
}
