/** How a hold is renewed. Of several open entries, the highest value counts. */
export interface Renewal {
  readonly watchdogTimeout: number;
  /** For how long the renewal thread goes on renewing while the event loop is blocked. */
  readonly maxBlockTime: number;
}

export interface Expiry {
  /** The earliest time at which the store may drop the hold. */
  readonly expiresAt: number;
  /** Until when the hold can be trusted. */
  readonly deadline: number;
}

export interface RenewalTerms extends Renewal, Expiry {
  /** No renewal reaches past this time. */
  readonly limit: number;
}

export interface RenewalResult extends Expiry {
  /** A renewal found the lock evicted or gone, so the holder must be told. */
  readonly missing: boolean;
}

/** One hold as the renewal thread knows it. All methods but `afterRenewal` work while the event loop is blocked. */
export interface ThreadLease {
  update(terms: RenewalTerms): void;
  /** What the thread's renewals have achieved since the last call, if there were any. */
  takeResult(): RenewalResult | undefined;
  /** The thread begins no further renewal. */
  end(): void;
  /** After `end`: calls `done` once no renewal is under way. */
  afterRenewal(done: () => void): void;
}

// Leaves the event loop time for a renewal of its own after a block of nearly `maxBlockTime`.
const GRACE = 1 / 3;

/** The latest expiry that the thread may write, if the event loop last turned at `turnedAt`. */
export function latestThreadExpiry(
  { limit, maxBlockTime, watchdogTimeout }: RenewalTerms,
  turnedAt: number,
): number {
  return Math.min(limit, turnedAt + maxBlockTime + watchdogTimeout * GRACE);
}
