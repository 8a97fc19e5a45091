import { startCluster, startRedis, startShardingProxy, startSlotChecker } from '../../tooling/redis/index.js';
import { complaintsIn } from '../endpoints/support.js';
import { describeWithBinary, startConnected, stopAfterTest } from '../support/faults.js';
import { eventually, untilExplained, useReports } from './scenarios.js';

async function serves(starting: Promise<any>, settings = {}) {
  const server = await stopAfterTest(starting);
  const redis = server.url ?? server.client();
  const start = (instanceName: string) => startConnected({ redis, instanceName, ...settings });
  const [a, b] = [await start('a'), await start('b')];
  await a.locks.withLock('young', async () => {
    // Only the roster knows a process that has no report, and a sharding proxy can have none.
    const instance = server.shardOf ? undefined : 'a';
    expect((await b.locks.explain('young'))!.holders[0]!.instance).toBe(instance);
  });
  await useReports(a.locks, b.locks);
  expect(
    complaintsIn(b.logs).filter(
      (line) => !/suspected deadlock|forced|waiters poll|several servers/.test(line),
    ),
  ).toEqual([]);
  return { server, locks: a.locks };
}

it('reports work on one server, and go when the work has ended', async () => {
  const { server, locks } = await serves(startRedis());
  await eventually(async () => (await server.admin.keys('*reports*')).length === 0);
  expect(await locks.overview()).toEqual({ processes: [], longestHolds: [], mostAwaited: [], deadlocks: [] });
});

it('reports work behind a sharding proxy', () => serves(startShardingProxy()));

describeWithBinary('with slots', () => {
  it('reports work on a Cluster, without a prefix too, and follow their slot', async () => {
    const { server: cluster } = await serves(startCluster(), { keyPrefix: '' });

    const { locks } = await startConnected({ redis: cluster.client() });
    await locks.acquire('k');
    await untilExplained(locks, 'k');
    await cluster.migrateSlot('lock:reports');
    await locks.acquire('later');
    await untilExplained(locks, 'later');
  });
  it('reports work on one address that checks slots', () =>
    serves(startSlotChecker(), { keyPrefix: 'a}b:' }));
});
