import type { LockLostReason } from './errors.js';
import type { LockMode } from './mode.js';

/** One wait in a circle of waits. */
export interface DeadlockWait {
  /** The key that it waits for. */
  key: string;
  mode: LockMode;
  /** The `name` of the call that waits. */
  name: string | undefined;
  /** `Class.method`, if a decorator made the call. */
  method?: string;
  instance: string;
  pid: number;
  /** In milliseconds. */
  waitedFor: number;
}

/** What happened to a lock. Times are in milliseconds. */
export type LockEvent = {
  /** The key, or the first of several. */
  readonly key: string;
  readonly keys: readonly string[];
  readonly mode: LockMode;
  /** The `name` option, or else the decorator's key template. */
  readonly name: string | undefined;
} & (
  | {
      readonly type: 'acquired';
      readonly owner: string;
      readonly waitTime: number;
      readonly reentered: boolean;
    }
  | {
      readonly type: 'released';
      readonly owner: string;
      readonly holdTime: number;
      readonly reentered: boolean;
      /** The call's hold has ended by `detach`. */
      readonly detached?: true;
    }
  | { readonly type: 'busy'; readonly waitTime: number }
  | { readonly type: 'skipped'; readonly waitTime: number }
  /** The circle begins with this call's wait. Each is held up by the next, and the last by the first. */
  | { readonly type: 'deadlock'; readonly circle: readonly DeadlockWait[] }
  | { readonly type: 'bypassed'; readonly error: Error }
  | { readonly type: 'lost'; readonly owner: string; readonly reason: LockLostReason }
  | { readonly type: 'renewal-failed'; readonly owner: string; readonly error: Error }
);
