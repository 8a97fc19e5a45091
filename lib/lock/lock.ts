import { describe, LockLostError, LockUsageError } from '../common/errors.js';
import type { Duration } from '../common/option-reader.js';
import { printAs } from '../common/printed.js';
import type { UserCallbacks } from '../common/user-callbacks.js';
import type { HoldEntry } from './hold-entry.js';
import type { Request } from './observer.js';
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
  readonly request: Request;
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

const views = new WeakMap<Lock, Map<string, KeyView>>();

/** The same object each time. */
export function viewOf(lock: Lock, key: string, owner: string): Lock {
  const known = views.get(lock) ?? new Map<string, KeyView>();
  const view = known.get(key) ?? new KeyView(lock, key, owner);
  views.set(lock, known.set(key, view));
  return view;
}

/** For one of several users of a lock, who may be told to stop before the others. */
export function viewWithSignal(lock: Lock, signal: AbortSignal): Lock {
  return new KeyView(lock, lock.key, lock.owner, signal);
}

/** A lock on several keys, seen from one of them. Whatever is done to it is done to the whole lock. */
class KeyView extends Lock {
  constructor(
    private readonly whole: Lock,
    readonly key: string,
    readonly owner: string,
    private readonly ownSignal?: AbortSignal,
  ) {
    super();
  }

  get keys(): readonly string[] {
    return this.whole.keys;
  }

  get held(): boolean {
    return this.whole.held;
  }

  get signal(): AbortSignal {
    // Read in any case, as that finds a lease that has run out.
    const { signal } = this.whole;
    return this.ownSignal ?? signal;
  }

  get fencingToken(): number | undefined {
    return this.fencingTokens.get(this.key);
  }

  get fencingTokens(): ReadonlyMap<string, number> {
    return this.whole.fencingTokens;
  }

  assertHeld(): void {
    this.whole.assertHeld();
  }

  extend(duration: Duration): Promise<void> {
    return this.whole.extend(duration);
  }

  async run<T>(work: (lock: Lock) => T): Promise<Awaited<T>> {
    assertWork(work, this.key);
    return await this.whole.run(() => work(this));
  }

  override detach(duration: Duration): Promise<string> {
    return this.whole.detach(duration);
  }

  release(): Promise<void> {
    return this.whole.release();
  }
}

printAs(KeyView, summaryOf);
