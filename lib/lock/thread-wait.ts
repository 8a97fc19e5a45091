import type { Scheduler } from '../common/timer.js';
import { StoreError } from '../store/store-error.js';
import { type Caller, Wait } from './waiting/wait.js';

export interface Startable {
  /** Why the thread is not ready, if that is known. */
  readonly fault: StoreError | undefined;
  readonly waits: Set<ThreadWait>;
  /** How long it may take to start and connect. */
  readonly startTime: number;
  ensureStarted(): void;
}

// Overtime is counted in steps, so that a block, in which the thread cannot be heard, uses up only one.
const STEP = 100;
const LEAST_OVERTIME = 1000;

/** A call's wait for the thread to be running and connected. It holds no key meanwhile. */
export class ThreadWait extends Wait {
  /** A thread that is on its way is no reason to fail, even for a call that will not wait. */
  private overtime: number;

  constructor(
    caller: Caller,
    key: string,
    wheel: Scheduler,
    private readonly thread: Startable,
    private readonly proceed: () => void,
  ) {
    super(caller, key, wheel);
    this.overtime = Math.max(wheel.now() + thread.startTime - caller.deadline, LEAST_OVERTIME);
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
    this.overtime -= STEP;
    if (this.overtime >= 0) return this.watchDeadline(this.wheel.now() + STEP);
    const message = 'the thread for maxBlockTime is taking too long to start';
    this.fail(new StoreError(message, 'transient', false).toLockError(this.key));
  }

  protected withdraw(): void {
    this.thread.waits.delete(this);
  }
}
