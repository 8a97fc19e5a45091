import { Cluster, Redis } from 'ioredis';

// Every peer gets the lease and the renewal period that we have by default.
export const LEASE_MS = 30_000;
export const RENEWAL_MS = 10_000;
export const WAIT_MS = 120_000;
// For the peers that poll; redis-semaphore's own default. No value wins everywhere: a shorter pause crowds
// the holder out with retries, and a longer one buys throughput with slow hand-overs and starved waiters.
export const RETRY_MS = 10;

/** Auto-pipelining pays when many callers have commands to send at once. A lone caller would only wait for it. */
export const clientOptions = ({ parallel = false }) => ({ enableAutoPipelining: parallel });

export function connect({ url, seeds }, options = {}) {
  return seeds ? new Cluster(seeds, options) : new Redis(url, options);
}
