// The `replicas` option.
import { startCluster, startProxy, startRedis, startReplica } from '../../tooling/redis/index.js';
import { MODES } from '../contract/backends.js';
import { aborted, failure, sleep, track, uniqueKey, until } from '../support/async.js';
import {
  callsOf,
  describeWithBinary,
  sharedServer,
  startConnected,
  stopAfterTest,
  times,
  untilRenewed,
} from '../support/faults.js';

describeWithBinary('with one replica', () => {
  const master = sharedServer(() => startRedis({ args: ['--repl-diskless-sync-delay', '0'] }));
  const link = sharedServer(() => startProxy(master));
  const replica = sharedServer(() => startReplica(link));
  const start = (settings = {}, timeout = 300) =>
    startConnected({ redis: master.url, replicas: { count: 1, timeout }, ...settings });
  const blockedClients = async ({ admin } = master) =>
    Number(/blocked_clients:(\d+)/.exec(await admin.info('clients'))![1]);

  beforeEach(async () => {
    link.restore();
    await master.admin.set('in step', '1');
    await until(() => master.admin.wait(1, 100));
  });

  it.each(MODES)('a $mode grant waits until the replica has it', async ({ hold }) => {
    const { locks } = await start({ storeTimeout: '20s' }, 10_000);
    const key = uniqueKey();
    link.silence();
    const granting = track(locks.acquire(key, hold));
    await until(async () => (await blockedClients()) > 0);
    expect(granting.settled).toBe(false);
    link.restore();
    await granting;
    expect(await replica.admin.exists(`lock:${key}`)).toBe(1);
  });

  it.each(MODES)('a $mode grant that is not acknowledged is undone', async ({ hold }) => {
    const { locks } = await start();
    const key = uniqueKey();
    link.silence();
    const error = await failure(locks.acquire(key, { ...hold, waitTime: 400 }));
    expect(error).toMatchObject({
      code: 'LOCK_UNAVAILABLE',
      message: expect.stringContaining('acknowledged'),
    });
    await until(async () => (await master.admin.keys(`*${key}*`)).length === 0);
  });

  it('a detach or a resume that is not acknowledged fails, and leaves no lock', async () => {
    const { locks } = await start();
    const key = uniqueKey();
    const lock = await locks.acquire(`${key}:a`);
    const ticket = await locks.withLock(`${key}:b`, (other) => other.detach('10m'));
    link.silence();
    for (const step of [() => lock.detach('10m'), () => locks.resume(ticket, { waitTime: 400 })])
      expect((await failure(step())).message).toContain('acknowledged');
    await until(async () => (await master.admin.keys(`*${key}*`)).length === 0);
  });

  it('a re-sent grant counts only once the replica has it', async () => {
    const proxy = await stopAfterTest(startProxy(master));
    const { locks } = await start({ redis: proxy.url });
    await locks.withLock(uniqueKey(), () => {});
    const key = uniqueKey();
    link.silence();
    void proxy.dropNextReply(key);
    expect((await failure(locks.tryAcquire(key))).message).toContain('acknowledged');
  });

  it('a hand-over that is not acknowledged runs no work, and leaves nothing', async () => {
    const { locks } = await start();
    const lock = await locks.acquire(uniqueKey());
    const next = failure(locks.acquire(lock.key, { waitTime: 500 }));
    link.silence();
    await lock.release();
    expect((await next).code).toBe('LOCK_UNAVAILABLE');
    await until(async () => !(await master.admin.exists(`lock:${lock.key}`)));
  });

  it('renewals that are not acknowledged do not count, and the outage is logged once', async () => {
    const { locks, logs } = await start({ watchdogTimeout: '3s' }, 100);
    const held = await Promise.all(times(20, () => locks.acquire(uniqueKey())));
    link.silence();
    for (const { signal } of held) {
      expect(await aborted(signal)).toMatchObject({
        reason: 'not-renewed',
        cause: { message: expect.stringContaining('acknowledged') },
      });
      await locks.inspect('answered without replicas');
    }
    const outageLines = () => logs.filter((line) => line.includes('available'));
    expect(outageLines()).toEqual([expect.stringMatching(/^error: .*acknowledged/)]);
    link.restore();
    await locks.withLock(uniqueKey(), () => {});
    expect(outageLines()).toHaveLength(2);
  });

  it('a grant that waits for the replica holds up neither renewals nor releases', async () => {
    const { locks } = await start({ watchdogTimeout: '6s', storeTimeout: '30s' }, 25_000);
    const [renewed, released] = await Promise.all(times(2, () => locks.acquire(uniqueKey())));
    link.silence();
    const granting = track(locks.acquire(uniqueKey()));
    await until(async () => (await blockedClients()) > 0);
    await released!.release();
    await untilRenewed(master, renewed!.key);
    expect(granting.settled).toBe(false);
    link.restore();
    await granting;
    await renewed!.release();
  });

  it('a server that forbids WAIT grants nothing, and says so at once', async () => {
    await master.admin.acl('SETUSER', 'hasty', 'on', '>secret', '~*', '+@all', '-wait');
    const { locks } = await start({ redis: `redis://hasty:secret@${master.host}:${master.port}` });
    const key = uniqueKey();
    expect((await failure(locks.acquire(key, { waitTime: Infinity }))).message).toMatch(/NOPERM.*wait/);
    await until(async () => !(await master.admin.exists(`lock:${key}`)));
  });

  it('a grant that waits while its master is demoted is tried again, not refused', async () => {
    const demoted = await stopAfterTest(startRedis());
    // A prefix of its own, as the demoted server copies the roster of the other tests.
    const { locks } = await start({ redis: demoted.url, storeTimeout: '20s', keyPrefix: 'own:' }, 10_000);
    const granting = track(locks.acquire(uniqueKey()));
    await until(async () => (await blockedClients(demoted)) > 0);
    await demoted.admin.replicaof(master.host, master.port);
    await sleep(300);
    await demoted.admin.replicaof('NO', 'ONE');
    await stopAfterTest(startReplica(demoted));
    expect((await granting).held).toBe(true);
  });

  it('a slow replica costs many callers a few rounds, not one each', async () => {
    const { locks } = await start({ storeTimeout: '20s' }, 5000);
    link.delayReplies(100);
    const before = await callsOf(master, 'wait');
    await Promise.all(times(100, (n) => sleep(n).then(() => locks.acquire(uniqueKey()))));
    expect((await callsOf(master, 'wait')) - before).toBeLessThan(20);
  });
});

describeWithBinary('on a Cluster', () => {
  const cluster = sharedServer(() => startCluster({ replicas: 1 }));
  const start = (settings = {}) =>
    startConnected({
      redis: cluster.client({ lazyConnect: true }),
      replicas: { count: 1, timeout: 500 },
      ...settings,
    });

  it('locks follow their slot to another master', async () => {
    const { locks } = await start({ watchdogTimeout: '6s' });
    const lock = await locks.acquire(uniqueKey());
    const target = await cluster.migrateSlot(`lock:${lock.key}`);
    await untilRenewed(target, lock.key);
    await lock.release();
  });

  it('a shard without its replica refuses grants, and the others go on', async () => {
    const { locks } = await start();
    const keys = times(12, (n) => `key:${n}`);
    const masters = await Promise.all(keys.map((key) => cluster.masterOf(`lock:${key}`)));
    await cluster.nodes[3].kill();
    const outcomes = await Promise.allSettled(keys.map((key) => locks.acquire(key, { waitTime: 0 })));
    expect(outcomes.map(({ status }) => status)).toEqual(
      masters.map((master) => (master === cluster.nodes[0] ? 'rejected' : 'fulfilled')),
    );
  });
});
