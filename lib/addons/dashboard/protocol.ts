import type { LockExplanation, LockOverview } from '../../reports/views.js';

// What the page and the server agree on. The page's bundle includes this file.

/** The name of a header, and of a cookie with the same value, that a release carries. */
export const PROOF = 'x-lock-dashboard';

/** A search gives no more, as the page has each of them explained at every refresh. */
export const MOST_FOUND = 20;

/** The answer to each `?read=`. */
export interface Readings {
  overview: LockOverview;
  /** For each `key` that is held or awaited. */
  keys: { locks: LockExplanation[]; allowRelease: boolean; keyPrefix: string };
  /** The same, but a `key` that names other data than a lock is no error, as a search may try any text. */
  found: Readings['keys'];
  /** The keys that contain `text`. Unless it is `complete`, there may be more. The scan `took` so many ms. */
  search: { keys: string[]; complete: boolean; took: number };
}

export interface Released {
  released: boolean;
}

export interface Refusal {
  message: string;
  /** Redis is out of reach, as opposed to turning the application away. A guard's refusal has no such field. */
  outage?: boolean;
}
