import { startCluster } from '../../tooling/redis/index.js';
import { search } from '../../lib/addons/dashboard/dashboard.js';
import { LockTestKit } from '../../lib/addons/testing/index.js';
import { closeAfterTest, startLocks } from '../support/apps.js';
import { useRedisApps } from '../support/nest.js';

const apps = useRedisApps();
let cluster: Awaited<ReturnType<typeof startCluster>> | undefined;
afterAll(() => cluster?.stop());

it.each([
  ['Redis', () => apps.rival()],
  ['a Cluster', async () => startLocks({ redis: { nodes: (cluster = await startCluster()).seeds } })],
  ['the test kit', async () => closeAfterTest(new LockTestKit()).locks],
])('finds young locks by any part of the key, as text, and stops at 20, on %s', async (_, start) => {
  const locks = await start();
  const orders = Array.from({ length: 25 }, (_, at) => `order:${at}`);
  await Promise.all([...orders, 'a[1]*\\?b', 'a1b'].map((key) => locks.acquire(key)));

  expect(await search(locks.engine, ':17')).toMatchObject({ keys: ['order:17'], complete: true });
  expect(await search(locks.engine, '[1]*\\?')).toMatchObject({ keys: ['a[1]*\\?b'], complete: true });
  expect(await search(locks.engine, 'lock')).toMatchObject({ keys: [], complete: true });
  const many = await search(locks.engine, 'order');
  expect([many.keys.length, many.complete]).toEqual([20, false]);
});

it('ends a scan that finds nothing when its time is up', async () => {
  const { admin } = apps.redis;
  const locks = await apps.rival();
  await admin.mset(Array.from({ length: 5000 }, (_, at) => [`other:${at}`, 'data']).flat());
  await admin.config('RESETSTAT');
  let looks = 0;
  const signal = {
    get aborted() {
      return ++looks > 2;
    },
  } as AbortSignal;

  for await (const found of locks.engine.store.directory.list('', { containing: 'a', signal })) throw found;
  expect(await admin.info('commandstats')).toContain('cmdstat_scan:calls=2,');
});
