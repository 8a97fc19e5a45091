import type { Claim } from '../store/lock-store.js';
import type { Caller, Wait } from '../lock/waiting/wait.js';
import type { ThreadLease } from './thread-lease.js';

/** The one seam to `maxBlockTime`: what renews locks while the event loop stands still. */
export interface BackgroundRenewer {
  /** Undefined if it is ready. Else a wait, not yet started, that ends with `onReady` or fails the caller. */
  waitFor(caller: Caller, key: string, onReady: () => void): (Wait & { start(): void }) | undefined;
  cover(claim: Claim): ThreadLease;
  close(): Promise<void> | void;
}
