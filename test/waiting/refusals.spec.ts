import { MemoryStore } from '../../lib/addons/testing/memory/memory-store.js';
import { closeAfterTest } from '../support/apps.js';
import { failure, sleep } from '../support/async.js';
import { serviceOn } from '../support/routed-store.js';

it("a waiter does not end with the refusal of another caller's options", async () => {
  const locks = serviceOn(new MemoryStore());
  closeAfterTest(locks.engine);
  await locks.acquire('pool', { mode: 'semaphore', permits: 2, strictPermits: false });
  const other = { mode: 'semaphore', permits: 1 } as const;
  const waiters = [1, 2].map((at) =>
    failure(locks.acquire('pool', { ...other, strictPermits: false, waitTime: 200 / at })),
  );
  await sleep(20);
  expect((await failure(locks.tryAcquire('pool', other))).code).toBe('LOCK_USAGE');
  expect((await Promise.all(waiters)).map(({ code }) => code)).toEqual(['LOCK_BUSY', 'LOCK_BUSY']);
});
