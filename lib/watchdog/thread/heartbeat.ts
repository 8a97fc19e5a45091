import { real } from '../../common/clock.js';
import { outsideCalls } from '../../common/user-callbacks.js';
import { storeTime } from '../../common/shared-time.js';
import type { SharedLeases } from './shared-leases.js';

const BEATS_PER_LEASE = 20;
const SLOWEST_PACE = 100;

/** Shows the worker that the main thread's event loop turns, for as long as there are holds with `maxBlockTime`. */
export class Heartbeat {
  /** When the loop last turned. */
  readonly turnedAt: BigInt64Array = new BigInt64Array(new SharedArrayBuffer(8));
  /** The time between beats, or `Infinity` while it rests. */
  pace = Infinity;
  private timer: NodeJS.Timeout | undefined;
  /** It rests only after a beat without any hold, or each call of a lone caller would cost two messages. */
  private used = false;

  constructor(private readonly leases: SharedLeases) {}

  beat(): void {
    storeTime(this.turnedAt, 0, real.now());
  }

  keepUpWith(watchdogTimeout: number): void {
    const pace = Math.min(watchdogTimeout / BEATS_PER_LEASE, SLOWEST_PACE);
    this.used = true;
    if (pace < this.pace) this.setPace(pace);
  }

  stop(): void {
    this.setPace(Infinity);
  }

  private setPace(pace: number): void {
    real.clearInterval(this.timer);
    this.pace = pace;
    if (pace < Infinity) this.timer = outsideCalls(() => real.setInterval(() => this.tick(), pace).unref());
    this.leases.onPace(pace);
  }

  private tick(): void {
    if (!this.used && !this.leases.inUse) return this.stop();
    this.used = false;
    this.beat();
    this.leases.onBeat();
  }
}
