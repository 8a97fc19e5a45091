import { churn } from './churn.js';
import { fair, hotKey, readWrite, semaphore } from './contended.js';
import { cluster, distinct, single } from './free-keys.js';
import { handOver } from './hand-over.js';
import { held, million } from './held.js';
import { route } from './route.js';
import { waiters } from './waiters.js';

export const WORKLOADS = [
  single,
  distinct,
  cluster,
  hotKey,
  handOver,
  held,
  semaphore,
  fair,
  readWrite,
  route,
  million,
  waiters,
  churn,
];
