import type { Moment, Observer } from '../observer.js';
import type { Log } from '../../common/logger.js';
import { type Scheduler, type Timed, Timer } from '../../common/timer.js';
import type { Hold } from '../../watchdog/hold.js';

const GATHER_TIME = 100;
const LEAST_TIME_BETWEEN_LINES = 10_000;

/** Logs losses. One outage can take a million locks, so those that come together share a line. */
export class LossLog implements Observer, Timed {
  readonly watchesCalls = false;
  private readonly timer: Timer = new Timer(this);
  private first: Hold | undefined;
  /** How many of those after the first an operator has forced. */
  private forced = 0;
  private count = 0;
  private quietUntil = 0;

  constructor(
    private readonly log: Log,
    private readonly scheduler: Scheduler,
  ) {}

  on(moment: Moment): void {
    if (moment.type !== 'lost') return;
    if (this.count++ > 0) return void (moment.hold.forced && this.forced++);
    this.first = moment.hold;
    this.scheduler.schedule(this.timer, Math.max(this.scheduler.now() + GATHER_TIME, this.quietUntil));
  }

  onTimer(): void {
    this.flush();
  }

  flush(): void {
    if (!this.first) return;
    this.scheduler.cancel(this.timer);
    const forced = this.forced > 0 ? `, ${this.forced} of them forced by an operator` : '';
    const others = this.count > 1 ? ` (and ${this.count - 1} more locks were lost${forced})` : '';
    const line = this.first.lostError().message + others;
    this.first = undefined;
    this.count = this.forced = 0;
    this.quietUntil = this.scheduler.now() + LEAST_TIME_BETWEEN_LINES;
    this.log.warn(line);
  }
}
