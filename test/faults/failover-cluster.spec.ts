// What only a Cluster can do to a holder: one master goes while the connections to the others stay sound.
import { Cluster } from 'ioredis';
import { startCluster } from '../../tooling/redis/index.js';
import { sleep, uniqueKey, until } from '../support/async.js';
import { clusterFailover, keyOnShard } from '../support/failovers.js';
import {
  describeWithBinary,
  sharedServer,
  startConnected,
  startProxies,
  stopAfterTest,
  times,
} from '../support/faults.js';
import { LEASE, VARIANTS } from '../support/lost-writes.js';

// Longer than releases are remembered for.
const LONG_OUTAGE = 8000;

const start = async (redis) => (await startConnected({ redis, watchdogTimeout: LEASE })).locks;
const holdInEveryMode = (locks, key: (label: string) => string) =>
  Promise.all(VARIANTS.map(({ label, hold }) => locks.acquire(key(label), hold)));

async function expectAllToBeTold(held) {
  await until(() => held.every(({ signal }) => signal.aborted), { timeout: 20_000 });
  expect(held.map(({ signal }) => signal.reason.reason)).toEqual(held.map(() => 'removed'));
}

describeWithBinary('a Cluster that fails over', () => {
  it('tells an idle holder, and frees what it released, although the old master still claims the slots', async () => {
    const { cluster, redis, master, replica, key, cut, promote } = await stopAfterTest(
      clusterFailover('takeover'),
    );
    const locks = await start(redis);
    const elsewhere = await locks.acquire(keyOnShard(1));
    const released = await holdInEveryMode(locks, key);
    await cut();
    for (const lock of released) await lock.release();
    const held = await holdInEveryMode(locks, key);
    // A node ignores one that it has forgotten. From Redis 7.2 the others would forget the replica with the master.
    const [masterId, replicaId] = await Promise.all(
      [master, replica].map(({ admin }) => admin.cluster('MYID')),
    );
    const others = cluster.nodes.filter((node) => node !== master && node !== replica);
    // One may have heard of it from another already.
    await Promise.allSettled(others.map(({ admin }) => admin.cluster('FORGET', masterId)));
    await master.admin.cluster('FORGET', replicaId);
    await promote();
    await expectAllToBeTold(held);
    await Promise.allSettled(held.map((lock) => lock.release()));
    await until(async () => (await replica.admin.keys('lock:*')).length === 0, { timeout: 20_000 });
    expect(await master.admin.role()).toContain('master');
    expect(elsewhere.held).toBe(true);
  });

  it('sends lost releases again after a long outage, in which the other masters answered many', async () => {
    const { redis, master, replica, key, cut, promote } = await stopAfterTest(clusterFailover('takeover'));
    await replica.admin.config('SET', 'cluster-replica-no-failover', 'yes');
    const locks = await start(redis);
    const held = await holdInEveryMode(locks, key);
    await cut();
    for (const lock of held) await lock.release();
    await master.kill();

    for (const end = performance.now() + LONG_OUTAGE; performance.now() < end; await sleep(100)) {
      await Promise.all(times(200, (index) => locks.withLock(keyOnShard(1 + (index % 2)), () => {})));
    }
    const taken = async () => (await replica.admin.keys('lock:*')).length;
    expect(await taken()).toBe(held.length);
    await promote();
    await until(async () => (await taken()) === 0, { timeout: 20_000 });
  });

  it('sends a lost release again whose reply is read together with the redirection to the new master', async () => {
    const { cluster, master, replica, key, cut, promote } = await stopAfterTest(clusterFailover('takeover'));
    const { proxies, natMap } = await startProxies(cluster.nodes);
    const redis = new Cluster(Object.values(natMap), { natMap, lazyConnect: true });
    const { locks } = await startConnected({ redis, watchdogTimeout: LEASE, storeTimeout: '1m' });
    // So that the release needs one request only.
    await locks.withLock(key(), () => {});
    const lock = await locks.acquire(key());
    const isTakenOn = async ({ admin }) => (await admin.keys(`lock:${lock.key}`)).length > 0;
    await cut();

    for (const proxy of proxies) proxy.delayReplies(60_000);
    const released = lock.release();
    await until(async () => !(await isTakenOn(master)));
    await promote();
    await until(async () => (await master.admin.role())[0] === 'slave');
    const redirected = locks.withLock(key(), () => {});
    await until(async () =>
      /cmdstat_evalsha:.*rejected_calls=[1-9]/.test(await master.admin.info('commandstats')),
    );
    expect(await isTakenOn(replica)).toBe(true);

    for (const proxy of proxies) proxy.restore();
    await Promise.all([released, redirected]);
    await until(async () => !(await isTakenOn(replica)));
  });
});

describeWithBinary('a Cluster without replicas', () => {
  const cluster = sharedServer(startCluster);

  // A check-in is a script of ten commands, on each master.
  it.each([
    [false, 25],
    [undefined, 75],
  ])(
    'hears little from an idle holder with safeFailover: %s, however many locks it has',
    async (safeFailover, most) => {
      // Without the reports that long holds send, as this is about the watch for failovers.
      const { locks } = await startConnected({
        redis: cluster.client({ lazyConnect: true }),
        watchdogTimeout: LEASE,
        reports: false,
        safeFailover,
      });
      await Promise.all(times(500, () => locks.acquire(uniqueKey())));
      for (const { admin } of cluster.nodes) await admin.config('RESETSTAT');
      const startedAt = performance.now();
      await sleep(2500);
      let commands = 0;
      for (const { admin } of cluster.nodes) {
        commands += Number(/total_commands_processed:(\d+)/.exec(await admin.info('stats'))![1]);
      }
      expect(commands / ((performance.now() - startedAt) / 1000)).toBeLessThan(most);
    },
  );

  it('tells the holders on a node that restarts empty, whatever the settings of a passed client', async () => {
    const settings = [
      { clusterNodeRetryStrategy: () => 100 },
      { clusterNodeRetryStrategy: () => 600_000 },
      { clusterNodeRetryStrategy: () => 100, redisOptions: { maxRetriesPerRequest: null } },
      { redisOptions: { retryStrategy: () => 100, autoResendUnfulfilledCommands: false } },
      { clusterRetryStrategy: () => null, enableOfflineQueue: false },
      { retryDelayOnMoved: 600_000, retryDelayOnClusterDown: 600_000, retryDelayOnFailover: 600_000 },
    ];
    const held = await Promise.all(
      settings.map(async (options) => {
        const locks = await start(cluster.client({ lazyConnect: true, ...options }));
        return holdInEveryMode(locks, (label) => keyOnShard(0, label));
      }),
    );
    await cluster.nodes[0].restart();
    await expectAllToBeTold(held.flat());
  });
});
