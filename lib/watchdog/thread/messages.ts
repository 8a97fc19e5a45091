import type { SharedClock } from '../../common/elapsed-time.js';
import type { Secrets } from '../../store/connection/login.js';
import type { RedisStoreSettings } from '../../store/redis-store.js';
import type { Fault } from '../../store/store-error.js';
import type { PlainClient } from './plain-client.js';

/** All that a worker starts from. */
export interface Setup {
  readonly client: PlainClient;
  readonly settings: Omit<RedisStoreSettings, 'credentials'>;
  readonly secrets: Secrets;
  readonly clock: SharedClock;
  readonly turnedAt: BigInt64Array;
  readonly pace: number;
  readonly pages: readonly SharedArrayBuffer[];
  /** The `RenewalApprovals` of lib/failover, which are only passed on here. Unset with `safeFailover: false`. */
  readonly approvals: unknown;
}

export type ToWorker =
  | { readonly type: 'page'; readonly page: SharedArrayBuffer }
  | { readonly type: 'pace'; readonly pace: number }
  /** This hold has too little time left to wait until a block is noticed. */
  | { readonly type: 'urgent'; readonly slot: number }
  | { readonly type: 'approvals'; readonly approvals: unknown }
  | { readonly type: 'secrets'; readonly secrets: Secrets };

export type FromWorker =
  | { readonly type: 'started' | 'connected' | 'needs-secrets' }
  | { readonly type: 'fault'; readonly message: string; readonly fault: Fault; readonly outage: boolean }
  /** The renewal that was under way when this hold ended is over. */
  | { readonly type: 'vacated'; readonly slot: number };
