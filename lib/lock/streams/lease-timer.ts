import { HeldLock } from '../held-lock.js';
import type { WorkLock } from '../work-lock.js';
import { type Timed, Timer } from '../../common/timer.js';

/** Calls back once a whole lease of the lock has passed without a `restart`. A bypassed lock has no lease. */
export class LeaseTimer implements Timed {
  private readonly timer: Timer = new Timer(this);
  private readonly lock: HeldLock | undefined;
  private dueAt = 0;

  constructor(
    lock: WorkLock,
    private readonly onOver: () => void,
  ) {
    this.lock = lock instanceof HeldLock ? lock : undefined;
    this.restart();
  }

  restart(): void {
    if (!this.lock) return;
    const { wheel } = this.lock.context;
    this.dueAt = wheel.now() + this.lock.entries[0]!.hold.watchdogTimeout;
    if (!this.timer.bucket) wheel.schedule(this.timer, this.dueAt);
  }

  stop(): void {
    this.lock?.context.wheel.cancel(this.timer);
  }

  onTimer(): void {
    const { wheel } = this.lock!.context;
    if (wheel.now() < this.dueAt) wheel.schedule(this.timer, this.dueAt);
    else this.onOver();
  }
}
