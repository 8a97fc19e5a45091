import type { LockLostReason } from '../common/errors.js';

/** Under `safeFailover`, a process trusts its holds only while the masters' rosters list it. */
export interface Membership {
  /** Once it has changed, a grant that has not become a hold yet cannot be relied on. */
  readonly era: number;
  /** Why grants are paused on some master, if they are. */
  readonly pause: string | undefined;
  /** Why the hold cannot be trusted at that time, if so. A lapse that this finds loses the other holds too. */
  lossOf(hold: object, time: number): LockLostReason | undefined;
  /** So that no failover waits for this process. Never rejects. */
  leave(): Promise<void>;
  close(): void;
}
