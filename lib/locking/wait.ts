import { type Timed, Timer } from '../common/timer.js';
import type { Call } from './call.js';
import { shuttingDown } from './failures.js';
import { Place } from './waits.js';

/** A call's wait for one key. It ends once: with a level, as busy, or with an error. */
export abstract class Wait implements Timed {
  done = false;
  readonly place: Place = new Place(this);
  /** It is one of several that are being failed together. */
  doomed = false;
  private timer: Timer | undefined = undefined;

  constructor(
    readonly call: Call,
    readonly key: string,
  ) {
    call.runtime.waits.add(this);
  }

  /** It has ended or is about to, so nothing is asked for it any more. */
  get leaving(): boolean {
    return this.done || this.doomed || this.call.signal?.aborted === true;
  }

  /** Takes back whatever the wait has set in motion. */
  protected abstract withdraw(): void;
  protected abstract onDeadline(): void;

  /** Left until the call really has to wait, as most never do. */
  watchDeadline(): void {
    this.call.runtime.wheel.schedule((this.timer ??= new Timer(this)), this.call.deadline);
  }

  onTimer(): void {
    if (this.call.hurried) this.fail(shuttingDown(this.key));
    else this.onDeadline();
  }

  fail(error: unknown): void {
    if (this.done) return;
    this.finish();
    this.withdraw();
    this.call.onFailed(error);
  }

  giveUp(): void {
    this.finish();
    this.withdraw();
    this.call.onBusy(this.key);
  }

  finish(): void {
    const { waits, wheel } = this.call.runtime;
    this.done = true;
    waits.remove(this);
    if (this.timer) wheel.cancel(this.timer);
  }
}
