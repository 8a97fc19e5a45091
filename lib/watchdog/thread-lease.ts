/** How a hold is renewed. Of several open entries, the one that asks for the most has its way. */
export interface Renewal {
  readonly watchdogTimeout: number;
  /** For how long a cover goes on renewing while the event loop stands still. */
  readonly maxBlockTime: number;
}

export interface Expiry {
  /** The earliest time at which the store may drop the hold. */
  readonly expiresAt: number;
  /** Until when the hold can be trusted. */
  readonly deadline: number;
  /** The lock was evicted or is missing, and the holder must be told. */
  readonly evicted?: boolean;
}

export interface RenewalTerms extends Renewal, Expiry {
  /** No renewal reaches past this time. */
  readonly limit: number;
}

/** Renews one hold while the event loop stands still. Nothing here but `afterRenewal` waits for the loop to turn. */
export interface ThreadLease {
  update(terms: RenewalTerms): void;
  /** What the store has told it since the last time that this was asked. */
  takeResult(): Expiry | 'removed' | undefined;
  /** It begins no further renewal. */
  end(): void;
  /** After `end`: calls `done` once no renewal is under way. */
  afterRenewal(done: () => void): void;
}

// Leaves the event loop time for a renewal of its own after a block of nearly `maxBlockTime`.
const GRACE = 1 / 3;

/** How far a cover may take a lease, if the event loop last turned at `turnedAt`. */
export function latestThreadExpiry(
  { limit, maxBlockTime, watchdogTimeout }: RenewalTerms,
  turnedAt: number,
): number {
  return Math.min(limit, turnedAt + maxBlockTime + watchdogTimeout * GRACE);
}
