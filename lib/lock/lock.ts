import { describe, LockLostError, LockUsageError } from '../common/errors.js';
import type { Duration } from '../common/option-reader.js';
import type { UserCallbacks } from '../common/user-callbacks.js';
import type { HoldEntry } from './hold-entry.js';
import type { OpenScope } from './scopes/open-scope.js';

// A class rather than an interface, so that a decorated method can name it as a parameter's type.
/** A lock that this call holds. */
export abstract class Lock implements AsyncDisposable {
  /** Sorted, and without `keyPrefix`. */
  abstract readonly keys: readonly string[];
  /** The first of `keys`, or the one that `currentLock(key)` was asked for. */
  abstract readonly key: string;
  /** The holder's field in the hash of `key`: `UUID:n`. */
  abstract readonly owner: string;
  /** Reads the clock, so it is right straight after a pause. Once false, it stays false. */
  abstract readonly held: boolean;
  /** Aborts with a `LockLostError` when the lock is lost, and before the release if the work throws. */
  abstract readonly signal: AbortSignal;
  /** The token of `key`, if the hold has `fencing`. */
  abstract readonly fencingToken: number | undefined;
  /** The token of each key that has one. */
  abstract readonly fencingTokens: ReadonlyMap<string, number>;

  /** Throws a `LockLostError` unless `held`. */
  abstract assertHeld(): void;
  /** Makes the lock last at least this long from now, within `maxHoldTime`. */
  abstract extend(duration: Duration): Promise<void>;
  /** Runs `work` inside this lock, so that its calls re-enter. Does not release. */
  abstract run<T>(work: (lock: Lock) => T): Promise<Awaited<T>>;
  /** Rejects with a `LockLostError` if the lock was lost first. A second call does nothing. */
  abstract release(): Promise<void>;

  /** Ends this `Lock`, but keeps its keys taken for `duration`. Gives the ticket with which `locks.resume` takes them over. */
  detach(duration: Duration): Promise<string> {
    const message = `it cannot be detached for ${describe(duration)}, as Redis does not hold it`;
    return Promise.reject(new LockUsageError(message, { key: this.key }));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.release();
  }
}

/** What it takes to run work under a lock, be it held or bypassed. */
export interface WorkLock extends Lock {
  /** False from the start of the release. */
  readonly open: boolean;
  /** The same object for all locks of one service. */
  readonly context: { readonly callbacks: UserCallbacks };
  readonly entries: readonly HoldEntry[];
  /** The scope that keeps the keys after this lock has closed. */
  readonly keeper?: OpenScope | undefined;
  /** It has passed to a stream. */
  streaming?: true;
  entryOf(key: string): HoldEntry | undefined;
  /** The one of `keys` that `key` is, or is another spelling of. */
  asWritten(key: string): string | undefined;
  /** Calls `work` with this lock in its context. */
  enter<T>(work: (lock: Lock) => T, baggage?: unknown): T;
  /** Releases, and never rejects. */
  close(): Promise<void>;
  assertNotLost(result?: unknown): void;
  /** Tells the work to stop, without giving up the lock. */
  abort(reason: unknown): void;
}

/** Tells work that has ended only in part to stop, as when one of two branches throws. Call it before the release. */
export function abortAsReleased(lock: WorkLock): void {
  lock.abort(new LockLostError('released', { key: lock.key }));
}

export function assertWork(work: unknown, key: string): void {
  if (typeof work === 'function') return;
  throw new LockUsageError('the work must be a function, such as () => this.pay(), not its result', { key });
}

/** A query builder starts when it is awaited, so that too has to happen in the lock's context. */
export function awaiting<T>(work: (lock: Lock) => T): (lock: Lock) => Promise<Awaited<T>> {
  return (lock) => Promise.resolve(work(lock));
}

/** What a logger shows of a lock. */
export function summaryOf({ key, keys, owner, held, fencingToken }: Lock): object {
  return { key, keys, owner, held, fencingToken };
}
