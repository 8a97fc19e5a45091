import type { Claim } from '../store/lock-store.js';
import type { StoreError } from '../store/store-error.js';
import type { ThreadLease } from './thread-lease.js';

/** Renews locks while the event loop is blocked, for `maxBlockTime`: a thread, or its counterpart in the test kit. */
export interface BackgroundRenewer {
  /** Undefined once it is ready. */
  readonly startup: Startup | undefined;
  addLease(claim: Claim): ThreadLease;
  close(): Promise<void> | void;
}

export interface Startup {
  /** Why it is not ready, if that is known. */
  readonly fault: StoreError | undefined;
  /** How long it may take to start and connect. */
  readonly startTime: number;
  /** Called when it is ready, or has a fault. */
  readonly listeners: Set<() => void>;
  ensureStarted(): void;
}
