import { currentFrame, findFrame, type Frame, frameFor, runInFrame } from '../context.js';
import { HeldLock, openStreams } from '../held-lock.js';
import type { CallOptions } from '../options.js';
import { abortAsReleased, type WorkLock } from '../lock.js';
import { LockLostError } from '../../common/errors.js';
import { type Timed, Timer } from '../../common/timer.js';

/** A lock that has passed from a call to its result. It is made in the caller's context. */
export class StreamHold {
  private readonly callers: Frame | undefined;
  private readonly frame: Frame;
  private interrupted = false;
  private idle: LeaseTimer | undefined = undefined;
  /** Set once it has waited too long for its reader. */
  private unread: LockLostError | undefined = undefined;
  private ending: Promise<void> | undefined = undefined;

  /** `leave` gives the lock up, and never rejects. */
  constructor(
    readonly lock: WorkLock,
    private readonly options: CallOptions,
    private readonly leave = (): Promise<void> => lock.close(),
    baggage?: unknown,
  ) {
    // A route's caller is itself inside the lock, which the interceptor has taken.
    this.callers = this.entered ? undefined : currentFrame();
    this.frame = frameFor(lock, baggage);
    lock.streaming = true;
    this.count(1);
  }

  get over(): boolean {
    return this.ending !== undefined;
  }

  private get entered(): boolean {
    return findFrame(currentFrame(), (lock) => lock === this.lock) !== undefined;
  }

  /** For the source, which is the rest of the work: its calls re-enter. */
  inside<T>(work: () => T): T {
    return runInFrame(this.frame, work);
  }

  /** For the reader, who is no part of the work, even when the source calls it. */
  outside<T>(work: () => T): T {
    return this.entered ? runInFrame(this.callers, work) : work();
  }

  /** Ends a result that nobody reads, which would otherwise keep its lock for good. */
  watchReader(waitsForReader: () => boolean): void {
    if (this.options.holdStream || this.over) return;
    const { lock } = this;
    this.idle = new LeaseTimer(lock, () => {
      if (!waitsForReader()) return this.onRead();
      const error = (this.unread = new LockLostError('unread', { key: lock.key }));
      lock.context.callbacks.once.warn('unread', this.options.name, () => error.message);
      lock.abort(error);
    });
  }

  onRead(): void {
    if (!this.over && !this.unread) this.idle?.restart();
  }

  assertNotLost(result?: unknown): void {
    this.lock.assertNotLost(result);
    if (this.unread) throw this.unread;
  }

  onLoss(listener: (error: Error) => void): void {
    const { signal } = this.lock;
    const tell = (): void => {
      if (!this.interrupted) listener(signal.reason as Error);
    };
    if (signal.aborted) tell();
    else signal.addEventListener('abort', tell);
  }

  /** The reader has left early. The lock stays until `end`, as the source may be in the middle of a step. */
  interrupt(): void {
    if (this.over) return;
    this.interrupted = true;
    abortAsReleased(this.lock);
  }

  end(): Promise<void> {
    if (this.ending) return this.ending;
    this.idle?.stop();
    this.count(-1);
    // Set first, as the release can run listeners that end it again.
    this.ending = Promise.resolve();
    return (this.ending = runInFrame(this.callers, () => this.leave()));
  }

  private count(by: 1 | -1): void {
    for (const { hold } of this.lock.entries) openStreams.set(hold, (openStreams.get(hold) ?? 0) + by);
  }
}

/** What the caller gets in place of the result, and how to end it for a reader that never will. */
export interface Held {
  readonly value: unknown;
  readonly cancel: () => void;
}

export const ignore = (): void => {};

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
