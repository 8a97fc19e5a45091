import type { LockMode } from '../../common/mode.js';

// Part of a report, and so a stored format.

/** A hold that nothing but the end of its work will free. */
export interface StuckHold {
  readonly key: string;
  readonly owner: string;
  readonly mode: LockMode;
  readonly weight: number;
}

/** A wait that can keep others waiting: through the holds around it, or as a writer that holds readers back. */
export interface BlockedWait {
  /** No other wait of its process has it. */
  readonly id: number;
  readonly key: string;
  readonly mode: LockMode;
  readonly name?: string;
  readonly permits: number;
  readonly weight: number;
  /** It has `onDeadlock: 'throw'`. */
  readonly throws: boolean;
  readonly holds: StuckHold[];
  /** Only for a re-entry, which waits for its turn and not for the key: the waits of its process that have the turn. */
  readonly behind?: number[];
  /**
   * From its second report on: when the first was posted, and when the wait began, on the store's clock.
   * They stay fixed while that clock is steady, so all processes agree on which wait is the youngest.
   */
  readonly seen?: { readonly at: number; readonly since: number };
}

/** What the search needs of one process's report. */
export interface WaitReport {
  readonly clientId: string;
  readonly at: number;
  readonly age: number;
  readonly waits: { readonly instance: string; readonly pid: number; readonly blocked: BlockedWait[] };
}
