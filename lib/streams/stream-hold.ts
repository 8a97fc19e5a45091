import { currentFrame, findFrame, type Frame, frameFor, runInFrame } from '../calls/context.js';
import type { WorkLock } from '../calls/work-lock.js';
import { LockLostError } from '../common/errors.js';

/** A lock that has passed from a call to its result. It is made in the caller's context. */
export class StreamHold {
  private readonly callers: Frame | undefined;
  private readonly frame: Frame;
  private interrupted = false;
  private ending: Promise<void> | undefined = undefined;

  /** `leave` gives the lock up, and never rejects. */
  constructor(
    readonly lock: WorkLock,
    private readonly leave: () => Promise<void>,
    baggage?: unknown,
  ) {
    // A route's caller is itself inside the lock, which the interceptor has taken.
    this.callers = this.entered ? undefined : currentFrame();
    this.frame = frameFor(lock, baggage);
    lock.streaming = true;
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
    this.lock.abort(new LockLostError('released', { key: this.lock.key }));
  }

  end(): Promise<void> {
    return (this.ending ??= runInFrame(this.callers, this.leave));
  }
}

/** What the caller gets in place of the result, and how to end it for a reader that never will. */
export interface Held {
  readonly value: unknown;
  readonly cancel: () => void;
}

export const ignore = (): void => {};
