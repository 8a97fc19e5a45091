// One connection of a Cluster's fails, and the others must not suffer.
import { createServer } from 'node:net';
import { Cluster } from 'ioredis';
import { startCluster } from '../../tooling/redis/index.js';
import { closeAfterTest, startLocks } from '../support/apps.js';
import { failure, uniqueKey, until } from '../support/async.js';
import {
  callsOf,
  describeWithBinary,
  sharedServer,
  startConnected,
  startProxies,
  stopAfterTest,
  untilAvailable,
  untilRenewed,
} from '../support/faults.js';

// The default user takes any password.
const login = { username: 'default', password: 'any' };

describeWithBinary('a Cluster of three masters', () => {
  const cluster = sharedServer(startCluster);

  async function keyOn(node) {
    for (;;) {
      const key = uniqueKey();
      if ((await cluster.masterOf(`lock:${key}`)) === node) return key;
    }
  }

  async function startBehindProxies(settings = {}) {
    const { proxies, natMap } = await startProxies(cluster.nodes);
    const redis = new Cluster(Object.values(natMap), {
      natMap,
      // So that every node's refresh gives up before `credentials` is given up on.
      slotsRefreshTimeout: 500,
      lazyConnect: true,
    });
    const { locks } = await startConnected({ redis, ...settings });
    return { locks, proxyOf: (node) => proxies[cluster.nodes.indexOf(node)] };
  }

  // Jest fails a test during which a rejection goes unhandled.
  it('grants a migrating key although the connection ends under its ASKING', async () => {
    const { locks, proxyOf } = await startBehindProxies();
    const key = uniqueKey();
    await locks.withLock(key, () => {});
    let outcome;
    const during = async (when: string, target) => {
      if (when !== 'after') return;
      const dropped = proxyOf(target).dropNextReply(/asking/i);
      outcome = await locks.withLock(key, () => 'done');
      await dropped;
    };
    await cluster.migrateSlot(`lock:${key}`, { during });
    expect(outcome).toBe('done');
  });

  it('does not check the locks of healthy masters again and again while one drops each connection', async () => {
    const { locks, proxyOf } = await startBehindProxies({ storeTimeout: 1500 });
    const [flapping, healthy] = cluster.nodes;
    const [lostKey, key] = [await keyOn(flapping), await keyOn(healthy)];
    await locks.withLock(lostKey, () => {});
    const lock = await locks.acquire(key, { leaseTime: '1h' });
    const before = await callsOf(healthy, 'evalsha');
    // As a load balancer does that has no server left. A reset would come before the connection counts as ready.
    const { host, port, stop } = proxyOf(flapping);
    await stop();
    const closer = createServer((socket) => socket.destroy()).listen(port, host);
    closeAfterTest({ close: async () => void closer.close() });
    expect(await failure(locks.tryAcquire(lostKey))).toMatchObject({ code: 'LOCK_UNAVAILABLE' });
    expect((await callsOf(healthy, 'evalsha')) - before).toBeLessThan(3);
    await lock.release();
  });

  it.each([
    ['hangs', () => new Promise<never>(() => {})],
    ['throws', () => Promise.reject(new Error('no token'))],
  ])('goes on renewing at the other masters while `credentials` %s', async (_, broken) => {
    let credentials: () => unknown = () => login;
    const settings = { credentials: () => credentials(), storeTimeout: 2500, watchdogTimeout: '6s' };
    const { locks, proxyOf } = await startBehindProxies(settings);
    const [dropped, healthy] = cluster.nodes;
    const [droppedKey, key] = [await keyOn(dropped), await keyOn(healthy)];
    await locks.withLock(droppedKey, () => {});
    const lock = await locks.acquire(key);
    credentials = broken;
    proxyOf(dropped).reset();
    await until(async () => (await failure(locks.inspect(droppedKey))).message.includes('credentials'));
    await untilRenewed(healthy, key);
    await lock.release();

    credentials = () => login;
    expect(await until(() => locks.withLock(droppedKey, () => 'done'))).toBe('done');
  });
});

describeWithBinary('a Cluster whose only master stands still at boot', () => {
  it('is used once the replica has taken over', async () => {
    // So long that only the test fails the master over.
    const args = ['--cluster-node-timeout', '60000'];
    const cluster = await stopAfterTest(startCluster({ masters: 1, replicas: 1, args }));
    const [master, replica] = cluster.nodes;
    await until(async () => (await replica.admin.cluster('SLOTS'))[0].length === 4);
    await master.pause();
    const redis = new Cluster([cluster.seeds[1]], { lazyConnect: true });
    const locks = await startLocks({ redis, storeTimeout: 1000 });
    expect(await failure(locks.tryAcquire('a'))).toMatchObject({ code: 'LOCK_UNAVAILABLE' });
    await replica.admin.cluster('FAILOVER', 'TAKEOVER');
    await untilAvailable(locks);
    expect(await locks.withLock('a', () => 'done')).toBe('done');
  });
});
