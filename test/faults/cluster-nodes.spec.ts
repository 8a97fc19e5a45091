// A Cluster whose nodes die, stand still and fail over.
import { startCluster } from '../../tooling/redis/index.js';
import { untilInSync } from '../../tooling/redis/replica.js';
import { MODES } from '../contract/backends.js';
import { startReplicaApp } from '../support/apps.js';
import { failure, sleep, track, uniqueKey, until } from '../support/async.js';
import {
  describeWithBinary,
  sharedServer,
  startConnected,
  stopAfterTest,
  times,
  untilListening,
} from '../support/faults.js';

const optionsFor = (cluster, settings = {}) => ({
  redis: cluster.client({ lazyConnect: true }),
  ...settings,
});

async function keyOn(cluster, isWanted: (master) => boolean) {
  for (;;) {
    const key = uniqueKey();
    if (isWanted(await cluster.masterOf(`lock:${key}`))) return key;
  }
}

describeWithBinary('a Cluster with replicas', () => {
  const cluster = sharedServer(() => startCluster({ replicas: 1 }));

  async function replicaOf(master) {
    const { port } = master;
    for (const node of cluster.nodes.filter(({ responsive }) => responsive)) {
      if ((await node.admin.info('replication')).includes(`master_port:${port}\r`)) return node;
    }
  }

  it.each([
    ['a planned failover', 0, () => {}],
    ['a master that is killed', 1, (master) => master.kill()],
    ['a master that stands still', 2, (master) => master.pause()],
  ])('holders and waiters outlast %s', async (_, shard, fault) => {
    const master = cluster.nodes[shard];
    const tag = `{lock:${await keyOn(cluster, (node) => node === master)}}`;
    const start = async () =>
      (await startConnected(optionsFor(cluster, { fencing: true, storeTimeout: 1000 }))).locks;
    const [locks, rival] = await Promise.all([start(), start()]);
    const held = await Promise.all(MODES.map(({ mode, hold }) => locks.acquire(tag + mode, hold)));
    const waiting = held.map(({ key }, index) =>
      track(rival.acquire(key, { ...MODES[index]!.rival, waitTime: '50s' })),
    );
    for (const { key } of held) await untilListening(master, key);
    await untilInSync(await replicaOf(master), master);

    await fault(master);
    const promoted = await cluster.failover(tag);
    for (const { key } of held) await untilListening(promoted, key);
    await until(() => held[0]!.extend('2m').then(() => true));
    expect(await promoted.admin.pttl(`lock:${held[0]!.key}`)).toBeGreaterThan(60_000);
    expect(waiting.filter(({ settled }) => settled)).toEqual([]);
    for (const lock of held) await lock.release();
    const [next] = await Promise.all(waiting);
    expect(next!.fencingToken).toBeGreaterThan(held[0]!.fencingToken!);
  });

  it('finds its masters again after an outage from which no replica returns', async () => {
    const other = await stopAfterTest(startCluster({ masters: 1, replicas: 1 }));
    const { locks } = await startConnected(optionsFor(other, { storeTimeout: 1000 }));
    for (const node of [...other.nodes].reverse()) await node.kill();
    expect((await failure(locks.tryAcquire('key'))).code).toBe('LOCK_UNAVAILABLE');
    await other.nodes[0].start();
    expect(await locks.withLock('key', () => 'granted')).toBe('granted');
  });
});

describeWithBinary('a Cluster without replicas', () => {
  const cluster = sharedServer(startCluster);
  afterEach(async () => {
    for (const node of cluster.nodes) {
      node.resume();
      await node.start();
    }
    for (const { admin } of cluster.nodes)
      await until(
        async () =>
          (await admin.cluster('INFO')).includes('cluster_slots_ok:16384') &&
          (await admin.cluster('INFO')).includes('state:ok'),
      );
  });

  it.each(['kill', 'pause'])('after %s() of one node, the others grant and renew', async (fault) => {
    const [victim] = cluster.nodes;
    const { locks, logs } = await startConnected(
      optionsFor(cluster, { watchdogTimeout: 1800, storeTimeout: 1000 }),
    );
    const doomed = await locks.acquire(await keyOn(cluster, (node) => node === victim));
    const safeKeys = await Promise.all(times(8, () => keyOn(cluster, (node) => node !== victim)));
    const safe = await Promise.all(safeKeys.slice(4).map((key) => locks.acquire(key)));
    await victim[fault]();

    const refused = track(failure(locks.acquire(doomed.key, { waitTime: 2500 })));
    while (!refused.settled) {
      await Promise.all(
        safeKeys.slice(0, 4).map((key) => locks.withLock(key, () => sleep(20), { waitTime: 0 })),
      );
    }
    expect(await refused).toMatchObject({
      code: 'LOCK_UNAVAILABLE',
      message: expect.stringContaining(`:${victim.port}`),
    });
    expect(doomed.signal.reason.reason).toBe('not-renewed');
    for (const lock of safe) await lock.release();
    expect(logs.filter((line) => /available/.test(line))).toEqual([expect.stringContaining('unavailable')]);

    victim.resume();
    await victim.start();
    expect(await locks.withLock(doomed.key, () => 'granted')).toBe('granted');
  });

  it('asks a dead node little, however many of its locks are due for renewal', async () => {
    const [victim, ...others] = cluster.nodes;
    const { locks } = await startConnected(optionsFor(cluster, { watchdogTimeout: '4s' }));
    const held = await Promise.all(times(3000, () => locks.acquire(uniqueKey())));
    const doomed = new Set(await victim.admin.keys('lock:*'));
    const safe = held.filter(({ key }) => !doomed.has(`lock:${key}`));
    const countRedirects = async () => {
      const reports = await Promise.all(others.map(({ admin }) => admin.info('errorstats')));
      return reports.reduce((sum, text) => sum + Number(/MOVED:count=(\d+)/.exec(text)?.[1] ?? 0), 0);
    };
    const before = await countRedirects();
    await victim.kill();
    await until(() => held.filter((lock) => lock.held).length <= safe.length);
    await sleep(500);
    expect(safe.filter((lock) => !lock.held).length).toBe(0);
    expect((await countRedirects()) - before).toBeLessThan(doomed.size * 2);
  });

  it.each(['kill', 'pause'])('applications boot after %s() of one node', async (fault) => {
    const [victim] = cluster.nodes;
    const key = await keyOn(cluster, (node) => node !== victim);
    await victim[fault]();
    // Several, as ioredis asks a random node first.
    const boot = async () =>
      (await startReplicaApp(optionsFor(cluster))).locks.withLock(key, () => 'granted', { waitTime: '8s' });
    expect(await Promise.all(times(10, boot))).toEqual(times(10, () => 'granted'));
  });

  it('tells a holder that its node has restarted, without waiting for the next renewal', async () => {
    const { locks } = await startConnected(optionsFor(cluster, { watchdogTimeout: '2m' }));
    const tag = `{${uniqueKey()}}`;
    const held = [
      await locks.acquire(`${tag}:renewed`),
      await locks.acquire(`${tag}:fixed`, { leaseTime: '2m' }),
    ];
    await (await cluster.masterOf(tag)).restart();
    await until(() => held.every(({ signal }) => signal.aborted), { timeout: 15_000 });
    expect(held.map(({ signal }) => signal.reason.reason)).toEqual(['removed', 'removed']);
  });

  it('recovers after every node was down', async () => {
    const { locks } = await startConnected(optionsFor(cluster, { storeTimeout: 1000 }));
    await Promise.all(cluster.nodes.map((node) => node.kill()));
    expect((await failure(locks.tryAcquire('key'))).code).toBe('LOCK_UNAVAILABLE');
    await Promise.all(cluster.nodes.map((node) => node.start()));
    expect(
      await locks.withLock(
        times(10, () => uniqueKey()),
        () => 'granted',
      ),
    ).toBe('granted');
  });
});
