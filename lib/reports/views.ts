import type { DeadlockWait } from '../common/events.js';
import type { LockMode } from '../common/mode.js';
import type { LockInfo } from '../store/lock-store.js';

// What `explain` and `overview` give. Times are in milliseconds, and count up to the moment of the reading.

/**
 * A holder without a report is young, detached, left out of a cut report, or of a client that sends none.
 * It still has `instance` and `pid` if its process is known. `method` is `Class.method`, if a decorator took the lock.
 */
export type ExplainedHolder = { owner: string; count: number; evicted?: true } & (
  | {
      reported: true;
      instance: string;
      pid: number;
      name: string | undefined;
      method?: string;
      heldFor: number;
    }
  | { reported: false; instance?: string; pid?: number }
);

/** The calls of one process that wait for a key under one name, from one method and in one mode. */
export interface WaiterGroup {
  instance: string;
  pid: number;
  name: string | undefined;
  method?: string;
  mode: LockMode;
  count: number;
  longestWait: number;
}

/** A free key that still has waiters has no holders, a `ttl` of 0, and the `mode` of its longest wait. */
export interface LockExplanation extends LockInfo {
  holders: ExplainedHolder[];
  /** The longest wait first. */
  waiters: WaiterGroup[];
  /** A report that may have told more of this key was cut, or the reports could not be read. */
  cut: boolean;
}

/** A `LockService` that has a hold or wait of a second or more. */
export interface ReportingProcess {
  /** The start of its owners. */
  clientId: string;
  instance: string;
  pid: number;
  /**
   * All that it had at its last report, young ones and those that were cut included.
   * Once it has fallen silent: the reported holds that Redis still has, and no waits.
   */
  holds: number;
  waits: number;
  /** More than a few seconds: it stands still, has died or cannot reach Redis. */
  reportAge: number;
  /** Its report names only some of its holds or waits. */
  cut: boolean;
}

export interface LongHold {
  key: string;
  mode: LockMode;
  owner: string;
  instance: string;
  pid: number;
  name: string | undefined;
  method?: string;
  heldFor: number;
  /** How many calls wait for the key, in all processes. */
  waiters: number;
}

export interface AwaitedKey {
  key: string;
  /** How many calls wait for it, in all processes. */
  waiters: number;
  longestWait: number;
}

export interface SuspectedDeadlock {
  /** Each wait is held up by the next, and the last by the first. */
  circle: DeadlockWait[];
}

export interface LockOverview {
  /** By instance and pid. */
  processes: ReportingProcess[];
  /** At most 100, the longest first. */
  longestHolds: LongHold[];
  /** At most 100, the most waiters first. */
  mostAwaited: AwaitedKey[];
  deadlocks: SuspectedDeadlock[];
}

export interface ForceReleaseOptions {
  /** Frees only this holder, as `inspect` or `explain` shows it. */
  owner?: string;
}
