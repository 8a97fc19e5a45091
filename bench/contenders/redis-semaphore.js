import { Mutex, Semaphore } from 'redis-semaphore';
import { clientOptions, connect, LEASE_MS, RENEWAL_MS, RETRY_MS, WAIT_MS } from './common.js';

const SETTINGS = {
  lockTimeout: LEASE_MS,
  refreshInterval: RENEWAL_MS,
  acquireTimeout: WAIT_MS,
  retryInterval: RETRY_MS,
};

export function open(settings) {
  const redis = connect(settings.target, clientOptions(settings));
  return async (key, work, options) => {
    const lock = options?.permits
      ? new Semaphore(redis, key, options.permits, SETTINGS)
      : new Mutex(redis, key, SETTINGS);
    await lock.acquire();
    try {
      return await work();
    } finally {
      await lock.release();
    }
  };
}
