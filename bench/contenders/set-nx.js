// The floor: two bare commands, with no owner check, renewal or re-entry. Not a lock to use.
import { setTimeout as sleep } from 'node:timers/promises';
import { clientOptions, connect, LEASE_MS, RETRY_MS } from './common.js';

export function open(settings) {
  const redis = connect(settings.target, clientOptions(settings));
  return async (key, work) => {
    while (!(await redis.set(key, '1', 'PX', LEASE_MS, 'NX'))) await sleep(RETRY_MS);
    try {
      return await work();
    } finally {
      await redis.del(key);
    }
  };
}
