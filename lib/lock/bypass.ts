import { LockLostError, LockUnavailableError } from '../common/errors.js';
import { printAs } from '../common/printed.js';
import { outsideCalls, type UserCallbacks } from '../common/user-callbacks.js';
import { isOutageError } from '../store/store-error.js';
import { type LockContext, TooManyWaiters } from './call.js';
import { isAborted } from './calls.js';
import { frameFor, runInFrame } from './context.js';
import type { Keys } from './keys.js';
import { assertWork, awaiting, Lock, summaryOf, type WorkLock } from './lock.js';
import type { Request } from './observer.js';
import { writtenKeys } from './spellings.js';

/** For a call with `onUnavailable: 'run'` that has failed. Throws its error again unless it may run without the lock. */
export function bypass(context: LockContext, request: Request, error: unknown): BypassedLock {
  const { calls, holds, outages, observer, callbacks } = context;
  const { keys, options } = request;
  if (!(error instanceof LockUnavailableError) || error instanceof TooManyWaiters) throw error;
  if (calls.phase !== 'running' || isAborted(options.signal)) throw error;
  // In an outage a call's last error may be another, such as the wait for credentials before a reconnect.
  if (!isOutageError(error) && !(error.key && outages.errorFor([error.key]))) throw error;
  if (keys.some((key) => holds.knowsTaken(key))) throw error;
  if (observer.watchesCalls) observer.on({ type: 'bypassed', request, error });
  return new BypassedLock(request, error, callbacks);
}

/** What work gets in place of a lock when it runs through an outage. It holds nothing, so it can lose nothing. */
class BypassedLock extends Lock implements WorkLock {
  /** No service's, so that nothing re-enters it. */
  readonly context: WorkLock['context'];
  readonly keys: Keys;
  readonly key: string;
  readonly entries = [];
  readonly owner = '';
  readonly held = false;
  readonly fencingToken = undefined;
  readonly fencingTokens: ReadonlyMap<string, number> = new Map();
  open = true;
  private readonly controller: AbortController;

  constructor(
    readonly request: Request,
    private readonly cause: unknown,
    callbacks: UserCallbacks,
  ) {
    super();
    this.context = { callbacks };
    this.keys = writtenKeys(request);
    this.key = this.keys[0];
    this.controller = callbacks.guardedController();
  }

  get signal(): AbortSignal {
    return this.controller.signal;
  }

  entryOf(): undefined {
    return undefined;
  }

  asWritten(key: string): string | undefined {
    return this.keys.includes(key) ? key : undefined;
  }

  assertHeld(): void {
    throw new LockLostError('bypassed', { key: this.key, cause: this.cause });
  }

  assertNotLost(): void {}

  async extend(): Promise<void> {
    this.assertHeld();
  }

  async run<T>(work: (lock: Lock) => T): Promise<Awaited<T>> {
    assertWork(work, this.key);
    if (!this.open) throw new LockLostError('released', { key: this.key });
    return await this.enter(awaiting(work));
  }

  release(): Promise<void> {
    return this.close();
  }

  enter<T>(work: (lock: Lock) => T, baggage?: unknown): T {
    return runInFrame(frameFor(this, baggage), () => work(this));
  }

  async close(): Promise<void> {
    this.open = false;
  }

  abort(reason: unknown): void {
    outsideCalls(() => this.controller.abort(reason));
  }
}

printAs(BypassedLock, summaryOf);
