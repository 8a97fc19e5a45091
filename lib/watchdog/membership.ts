import type { LockLostReason } from '../common/errors.js';

/** Unless `safeFailover` is off, a process trusts its holds only while the masters' rosters list it. */
export interface Membership {
  /** Once it has changed, a grant that has not become a hold yet cannot be relied on. */
  readonly era: number;
  /** Why grants are paused on some master, if they are. */
  readonly pause: string | undefined;
  /** Why locks on some master go without the protection, if they do. */
  readonly obstacle: string | undefined;
  /** Why the hold cannot be trusted at that time, if so. A lapse that this finds loses the other holds too. */
  lossOf(hold: object, time: number): LockLostReason | undefined;
  /** So that no failover waits for this process. Never rejects, and does not wait long for Redis. */
  leave(): Promise<void>;
  close(): void;
}
