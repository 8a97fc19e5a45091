import type { Scheduler } from '../common/timer.js';
import { StoreError } from '../store/store-error.js';
import { type Caller, Wait } from '../waiting/wait.js';

export interface Startable {
  /** Why the thread is not ready, if that is known. */
  readonly fault: StoreError | undefined;
  readonly waits: Set<ThreadWait>;
  ensureStarted(): void;
}

// A thread that is on its way is no reason to fail, so even a call that will not wait gives it this long.
const START_TIME = 10_000;

/** A call's wait for the thread to be running and connected. It holds no key meanwhile. */
export class ThreadWait extends Wait {
  private readonly latest: number;

  constructor(
    caller: Caller,
    key: string,
    wheel: Scheduler,
    private readonly thread: Startable,
    private readonly proceed: () => void,
  ) {
    super(caller, key, wheel);
    this.latest = wheel.now() + START_TIME;
  }

  start(): void {
    this.thread.waits.add(this);
    this.watchDeadline();
    this.thread.ensureStarted();
    this.onFault();
  }

  onReady(): void {
    if (this.over) return;
    this.end();
    this.withdraw();
    this.proceed();
  }

  onFault(): void {
    const { fault } = this.thread;
    if (fault && (fault.fault !== 'transient' || this.expired)) this.fail(fault.toLockError(this.key));
  }

  protected onDeadline(): void {
    this.onFault();
    if (this.over) return;
    if (this.wheel.now() < this.latest) return this.watchDeadline(this.latest);
    const message = 'the thread for maxBlockTime is taking too long to start';
    this.fail(new StoreError(message, 'transient', false).toLockError(this.key));
  }

  protected withdraw(): void {
    this.thread.waits.delete(this);
  }
}
