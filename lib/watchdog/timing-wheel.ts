import type { Clock } from '../common/clock.js';
import { Queue } from '../common/queue.js';
import type { Scheduler, Timer } from '../common/timer.js';

const TICK = 5;
const BUCKETS = 4096;
// An empty wheel stops when it next wakes. Stopping at once would cost a lone caller several timers per lock.
const LONGEST_SLEEP_TICKS = 20;
// The rest of a crowd fires after the event loop has had a turn.
const MOST_PER_TURN = 1000;

/** A hashed timing wheel: any number of timers on one `setTimeout`, each set or cancelled in constant time. */
export class TimingWheel implements Scheduler {
  private readonly buckets = Array.from({ length: BUCKETS }, () => new Queue<Timer>());
  private readonly due = new Queue<Timer>();
  private size = 0;
  /** The last tick whose timers have been moved to `due`. */
  private cursor = 0;
  private timeout: NodeJS.Timeout | undefined;
  private wakeTick = Infinity;
  private stopped = false;

  /** `keepsProcessAlive` is asked before each sleep. */
  constructor(
    readonly clock: Clock,
    private readonly keepsProcessAlive: () => boolean = () => true,
  ) {}

  get running(): boolean {
    return this.timeout !== undefined;
  }

  now(): number {
    return this.clock.now();
  }

  schedule(timer: Timer, at: number): void {
    this.cancel(timer);
    if (at === Infinity || this.stopped) return;
    if (this.size++ === 0) this.catchUp();
    timer.tick = Math.max(Math.ceil(at / TICK), this.cursor + 1);
    timer.bucket = this.bucketOf(timer.tick);
    timer.bucket.add(timer);
    if (timer.tick < this.wakeTick) this.sleepUntil(Math.min(timer.tick, this.cursor + LONGEST_SLEEP_TICKS));
    else if (!this.timeout!.hasRef() && this.keepsProcessAlive()) this.timeout!.ref();
  }

  cancel(timer: Timer): void {
    if (!timer.bucket) return;
    timer.bucket.remove(timer);
    timer.bucket = undefined;
    this.size--;
  }

  /** Stops for good. */
  stop(): void {
    this.stopped = true;
    this.clock.clearTimeout(this.timeout);
    this.timeout = undefined;
  }

  private catchUp(): void {
    this.cursor = Math.floor(this.now() / TICK);
    // A wake-up that is not just ahead was set on another clock, as when a test switches to fake timers.
    const ahead = this.wakeTick - this.cursor;
    if (ahead < 0 || ahead > LONGEST_SLEEP_TICKS) this.wakeTick = Infinity;
  }

  private sleepUntil(tick: number): void {
    this.clock.clearTimeout(this.timeout);
    this.wakeTick = tick;
    this.timeout = this.clock.setTimeout(this.turn, Math.max(Math.ceil(tick * TICK - this.now()), 1));
    if (!this.keepsProcessAlive()) this.timeout.unref();
  }

  private readonly turn = (): void => {
    this.collectDue();
    try {
      for (let fired = 0; fired < MOST_PER_TURN && this.due.first; fired++) {
        const timer = this.due.first;
        this.cancel(timer);
        timer.target.onTimer();
      }
    } finally {
      // Every renewal and deadline hangs on the next turn, so it is planned even if a timer has thrown.
      this.planNextTurn();
    }
  };

  private planNextTurn(): void {
    this.clock.clearTimeout(this.timeout);
    this.timeout = undefined;
    this.wakeTick = Infinity;
    if (this.size > 0 && !this.stopped) this.sleepUntil(this.due.first ? this.cursor : this.nextBusyTick());
  }

  private collectDue(): void {
    const current = Math.floor(this.now() / TICK);
    const last = Math.min(current, this.cursor + BUCKETS);
    for (let tick = this.cursor + 1; tick <= last; tick++) {
      const bucket = this.bucketOf(tick);
      for (let timer = bucket.first, next; timer; timer = next) {
        next = timer.next;
        if (timer.tick > current) continue;
        bucket.remove(timer);
        timer.bucket = this.due;
        this.due.add(timer);
      }
    }
    this.cursor = current;
  }

  private nextBusyTick(): number {
    let tick = this.cursor + 1;
    while (tick < this.cursor + LONGEST_SLEEP_TICKS && !this.bucketOf(tick).first) tick++;
    return tick;
  }

  private bucketOf(tick: number): Queue<Timer> {
    return this.buckets[tick % BUCKETS]!;
  }
}
