import { LockLostError } from '../common/errors.js';
import type { UserCallbacks } from '../common/user-callbacks.js';
import type { FramedLock } from './context.js';
import type { Keeper } from './enclosure.js';
import type { Lock } from './lock.js';

/** What it takes to run work under a lock, be it held or bypassed. */
export interface WorkLock extends FramedLock {
  readonly context: { readonly callbacks: UserCallbacks };
  /** The scope that keeps the keys after this lock has closed. */
  readonly keeper?: Keeper | undefined;
  /** It has passed to a stream. */
  streaming?: true;
  /** Calls `work` with this lock in its context. */
  enter<T>(work: (lock: Lock) => T, baggage?: unknown): T;
  /** Releases, and never rejects. */
  close(): Promise<void>;
  assertNotLost(result?: unknown): void;
  /** Tells the work to stop, without giving up the lock. */
  abort(reason: unknown): void;
}

/** For work that has ended in part, as when one of two branches throws. Call it before the release. */
export function abortAsReleased(lock: WorkLock): void {
  lock.abort(new LockLostError('released', { key: lock.key }));
}
