import { failure, until } from '../support/async.js';
import { startConnected, stopAfterTest } from '../support/faults.js';
import { startEvicting } from './support.js';

const KEYS = Array.from({ length: 200 }, (_, at) => `order:${at}`);
const VALUE = 'x'.repeat(10_000);

async function holdAll(policy: string) {
  const server = await stopAfterTest(startEvicting(policy, '20mb'));
  const [a, b] = await Promise.all([1, 2].map(() => startConnected({ redis: server.url })));
  const held = await Promise.all(KEYS.map((key) => a!.locks.acquire(key, { leaseTime: '5m' })));
  const stored = (): Promise<number> => server.admin.exists(KEYS.map((key) => `lock:${key}`));
  const granted = async () =>
    (await Promise.all(KEYS.map((key) => b!.locks.tryAcquire(key)))).filter(Boolean);
  return { admin: server.admin, held, stored, granted, rival: b!.locks };
}

it.each(['volatile-lru', 'volatile-lfu', 'volatile-ttl', 'volatile-random'])(
  'admits no rival when a cache pushes the locks out under %s',
  async (policy) => {
    const { admin, held, stored, granted } = await holdAll(policy);
    let written = 0;
    // Each read counts, so that the cache's keys are the more frequently used.
    await admin.config('SET', 'lfu-log-factor', 0);
    const set = (name: string) =>
      Promise.all([admin.set(name, VALUE, 'EX', 3600), admin.touch(Array(10).fill(name))]);
    const turnOver = async () => (
      await Promise.all(KEYS.map(() => set(`cache:${written++}`))),
      (await stored()) < 150
    );
    await until(turnOver, { timeout: 25_000 });
    expect(await granted()).toEqual([]);
    await Promise.allSettled(held.map((lock) => lock.release()));
    expect(await granted()).toHaveLength(KEYS.length);
  },
);

it("admits no rival when a queue's backlog has filled the server, nor once it is drained", async () => {
  const { admin, held, stored, granted, rival } = await holdAll('volatile-lru');
  const push = () => admin.rpush('backlog', ...Array(20).fill(VALUE));
  await until(async () => (await Promise.allSettled(KEYS.map(push))).at(-1)!.status === 'rejected');
  await admin.config('SET', 'maxmemory', '15mb');
  expect(await stored()).toBe(0);
  expect((await failure(rival.tryAcquire('free'))).message).toContain('OOM');

  // Both must get through while Redis is out of memory.
  expect(await failure(held[0]!.extend('1h'))).toMatchObject({ reason: 'removed' });
  expect((await rival.inspect(KEYS[0]!))!.ttl).toBeGreaterThan(3_000_000);
  await held[1]!.release().catch(() => {});

  await admin.del('backlog');
  expect((await granted()).map((lock) => lock!.key)).toEqual([KEYS[1]]);
});
