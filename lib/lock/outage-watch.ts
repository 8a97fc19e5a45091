import type { Call } from './call.js';
import { type Calls, failAll } from './calls.js';
import type { Keys } from './keys.js';
import type { LockError } from '../common/errors.js';
import { type Scheduler, type Timed, Timer } from '../common/timer.js';
import type { Reach } from '../store/lock-store.js';

const POLL = 25;

/** Ends the calls that have waited out their `outageWaitTime`. One timer looks for all of them. */
export class OutageWatch implements Timed {
  private readonly timer: Timer = new Timer(this);
  private watching = false;
  /** When each call that is in an outage has had enough of it. */
  private deadlines = new Map<Call, number>();

  constructor(
    private readonly reach: Reach,
    private readonly calls: Calls,
    private readonly wheel: Scheduler,
  ) {}

  /** The error for the first of the keys that is known to be out of reach. */
  errorFor(keys: Keys): LockError | undefined {
    if (!this.reach.troubled) return undefined;
    for (const key of keys) {
      const fault = this.reach.outageAt(key);
      if (fault) return fault.toLockError(key);
    }
    return undefined;
  }

  /** Watches a call that has an `outageWaitTime`. Throws if the call is to fail at once. */
  admit(call: Call): void {
    if (call.outageWaitTime === Infinity) return;
    const error = call.outageWaitTime === 0 && this.errorFor(call.keys);
    if (error) throw error;
    if (!this.watching) this.lookAt(this.wheel.now() + POLL);
  }

  onTimer(): void {
    const { reach, deadlines: before } = this;
    const time = this.wheel.now();
    const overdue: Call[] = [];
    let next = time + POLL;
    this.deadlines = new Map();
    for (const call of reach.troubled ? this.calls.all() : []) {
      if (call.outageWaitTime === Infinity || !call.keys.some((key) => reach.outageAt(key))) continue;
      const deadline = before.get(call) ?? time + call.outageWaitTime;
      this.deadlines.set(call, deadline);
      if (deadline <= time) overdue.push(call);
      else next = Math.min(next, deadline);
    }
    // From the back, or the end of each would have the next in its line send an attempt.
    for (const call of overdue.reverse()) {
      const error = this.errorFor(call.keys);
      if (error) failAll([call], () => error);
    }
    this.watching = false;
    if (this.calls.size > 0) this.lookAt(next);
    else this.deadlines.clear();
  }

  private lookAt(time: number): void {
    this.watching = true;
    this.wheel.schedule(this.timer, time);
  }
}
