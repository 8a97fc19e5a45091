/** Under `safeFailover`, a process trusts its holds only while the masters' rosters list it. */
export interface Membership {
  /** Once it has changed, a grant that has not become a hold yet cannot be relied on. */
  readonly era: number;
  /** Why grants are paused on some master, if they are. */
  readonly pause: string | undefined;
  /** Loses the holds on each master where the membership has lapsed by then. */
  enforce(time: number): void;
  /** So that no failover waits for this process. Never rejects. */
  leave(): Promise<void>;
  close(): void;
}
