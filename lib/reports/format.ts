import type { LockMode } from '../common/mode.js';
import type { Posted } from '../store/report-board.js';

// The two parts of a report, as JSON. This is a stored format: add to it, and change nothing.

export interface HeldEntry {
  readonly key: string;
  readonly owner: string;
  readonly mode: LockMode;
  readonly name?: string;
  readonly method?: string;
  readonly heldFor: number;
}

export interface HoldsPart {
  /** How many the process has in all. */
  readonly total: number;
  readonly cut: boolean;
  readonly entries: HeldEntry[];
}

export interface GroupEntry {
  readonly key: string;
  readonly mode: LockMode;
  readonly name?: string;
  readonly method?: string;
  count: number;
  readonly longestWait: number;
}

export interface WaitsPart {
  readonly instance: string;
  readonly pid: number;
  readonly total: number;
  readonly cut: boolean;
  readonly groups: GroupEntry[];
  readonly blocked: BlockedWait[];
}

export interface Report extends Pick<Posted, 'clientId' | 'at' | 'age'> {
  readonly holds: HoldsPart;
  readonly waits: WaitsPart;
}

/** A process that has not reported for this long is not taken to wait any more. */
export const FRESH_FOR = 3000;

export const isFresh = ({ age }: Report): boolean => age <= FRESH_FOR;

export const clientIdOf = (owner: string): string => owner.split(':', 1)[0]!;

/** The key that an operator may have meant by a name copied from Redis. Empty if the text is no such name. */
export function withoutPrefix(text: string, keyPrefix: string): string {
  return keyPrefix && text.startsWith(keyPrefix) ? text.slice(keyPrefix.length) : '';
}

/** What tells a process that one of its holds was forced. No owner has a space. */
export const noticeOf = (owner: string, key: string): string => `${owner} ${key}`;

export function parseNotice(notice: string): { owner: string; key: string } {
  const space = notice.indexOf(' ');
  return { owner: notice.slice(0, space), key: notice.slice(space + 1) };
}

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
  readonly method?: string;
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
