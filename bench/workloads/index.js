import { blockTime } from './block-time.js';
import { churn } from './churn.js';
import { fair, hotKey, hotKeyFar, readWrite, semaphore } from './contended.js';
import { crowd } from './crowd.js';
import { distant } from './distant.js';
import { cluster, distinct, single, singleFar, slotChecker } from './free-keys.js';
import { handOver } from './hand-over.js';
import { held, million } from './held.js';
import { list } from './list.js';
import { onlooker } from './onlooker.js';
import { permits } from './permits.js';
import { route } from './route.js';
import { safeCluster, safeDistinct, safeHotKey } from './safe-failover.js';
import { waiters } from './waiters.js';

export const WORKLOADS = [
  single,
  singleFar,
  distinct,
  cluster,
  slotChecker,
  blockTime,
  hotKey,
  hotKeyFar,
  handOver,
  held,
  semaphore,
  fair,
  readWrite,
  distant,
  onlooker,
  crowd,
  permits,
  list,
  safeDistinct,
  safeCluster,
  safeHotKey,
  route,
  million,
  waiters,
  churn,
];
