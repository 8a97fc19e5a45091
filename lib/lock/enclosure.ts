import type { Branch } from './branch.js';
import type { HoldEntry } from './hold-entry.js';
import type { Request } from './observer.js';
import type { TransactionContext } from './transaction-check.js';

/** The one seam to scopes and transactions: what a call finds in its frame, if there is one around it. */
export interface Enclosure {
  /** The outermost that has not ended. */
  readonly keeper: Keeper | undefined;
  readonly inTransaction: boolean;
  /** Undefined once all have ended. `context` is the same object for all calls of one service. */
  enrol(call: Applicant, request: Request, context: TransactionContext): Enrolment | undefined;
  /** Work under the scopes relies on these entries, wherever they were taken. */
  relyOn(entries: readonly HoldEntry[], branch: Branch | undefined): void;
}

export interface Applicant {
  readonly frame: { readonly branch: Branch | undefined } | undefined;
  /** A scope has got one of their keys meanwhile, so these calls have to start again and re-enter. */
  overtake(others: readonly this[]): void;
}

/** How a call re-enters a key. */
export interface WayIn {
  readonly entry: HoldEntry;
  /** The id of the frame or scope that has the entry. */
  readonly since: number;
  /** Only transactions keep the key, so the call is to find it as if it had been released. */
  readonly afterRelease: boolean;
  /** The key was kept for this call since its caller ended. */
  readonly deferred?: true;
}

/** One call's dealings with the scopes around it. */
export interface Enrolment {
  /** They have locks, and may need more to finish. */
  readonly holding: boolean;
  /** A transaction keeps the call's keys beyond the call's own limits. */
  readonly outlastsLimits: boolean;
  /** What those with a higher id than `from` keep so far. */
  entries(from: number): Iterable<HoldEntry>;
  /** `around` is the way through the nearest lock around the call. */
  wayInto(key: string, around: WayIn | undefined): WayIn | undefined;
  /** The call has its keys. */
  granted(entries: readonly HoldEntry[], reentered: boolean): void;
  /** The outermost that keeps the keys after the call, and has not ended. */
  readonly keeper: Keeper | undefined;
  /** The call's lock is about to close. */
  onClosing(): void;
  /** The call has failed. */
  withdraw(): void;
}

export interface Keeper {
  readonly open: boolean;
  afterRelease(callback: () => void): void;
}
