/** The locks that are kept until a unit of work ends. */
export interface Scope {
  /** Aborts with a `LockLostError` when any of the scope's locks is lost, and before the release if its work throws. */
  readonly signal: AbortSignal;
  /** Throws a `LockLostError` if one of them was lost, or the scope has ended. It reads the clock. */
  assertHeld(): void;
}
