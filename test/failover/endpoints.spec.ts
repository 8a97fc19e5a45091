import { LockUnavailableError, LockUsageError } from '../../lib/index.js';
import {
  startCluster,
  startRedis,
  startReplica,
  startShardingProxy,
  startSlotChecker,
} from '../../tooling/redis/index.js';
import { startLocks, startReplicaApp } from '../support/apps.js';
import { failure, uniqueKey, until } from '../support/async.js';
import { describeWithBinary, sharedServer, stopAfterTest, times } from '../support/faults.js';
import { LEASE, ROSTER, startMember, untilGranting } from './support.js';

async function startRefusing(command: string) {
  const server = await startRedis();
  await server.admin.acl('SETUSER', 'default', `-${command}`);
  return server;
}

describe('the option', () => {
  const server = sharedServer();

  it.each([
    [true, '30000'],
    ['true', '30000'],
    [' 5s ', '5000'],
    ['4500', '4500'],
  ])('reads %j', async (safeFailover, lease) => {
    const keyPrefix = `${uniqueKey()}:`;
    await startLocks({ redis: server.url, safeFailover, keyPrefix });
    expect(await until(() => server.admin.hget(`redisson_lock_roster:${keyPrefix}`, 'lease'))).toBe(lease);
  });

  it.each([false, 'false', '0'])('is off with %j', async (safeFailover) => {
    await (await startLocks({ redis: server.url, safeFailover })).withLock('a', () => {}, { waitTime: 0 });
    expect(await server.admin.exists(ROSTER)).toBe(0);
  });

  it.each(['soon', 30, Infinity, {}])('refuses %j', async (safeFailover: any) => {
    const error = await failure(startLocks({ redis: server.url, safeFailover }));
    expect(error.message).toMatch(/safeFailover must be true, false, or milliseconds/);
  });
});

it('a process with another lease is refused, until the others have left', async () => {
  const server = await stopAfterTest(startRedis());
  const first = await startMember(server.url, [server], { safeFailover: '20s' });
  const ticket = await (await first.locks.acquire('passed')).detach('1m');
  const { locks, logs } = await startReplicaApp({ redis: server.url, safeFailover: true });
  for (const call of [locks.acquire('a'), locks.acquire(['a', 'b']), locks.resume(ticket)].map(failure)) {
    const error = await call;
    expect(error).toBeInstanceOf(LockUsageError);
    expect(error.message).toContain('30000 ms here, but 20000 ms in other processes');
  }
  expect(logs.filter((line) => line.startsWith('error: safeFailover is 30000'))).toHaveLength(1);
  await first.app.close();
  await until(() => locks.resume(ticket));
});

describeWithBinary('where it cannot work, calls fail at once and name the cause:', () => {
  it.each([
    ['a sharding proxy', () => startShardingProxy(), /several servers/],
    ['no INFO', () => startRefusing('info'), /needs INFO in scripts/],
    ['no TIME', () => startRefusing('time'), /needs TIME in scripts/],
  ])('%s', async (_, start: () => Promise<any>, cause) => {
    const locks = await startLocks({ redis: (await stopAfterTest(start())).url, safeFailover: true });
    const error = await failure(locks.withLock('a', () => {}, { waitTime: Infinity, onUnavailable: 'run' }));
    expect(error).toBeInstanceOf(LockUnavailableError);
    expect(error.message).toContain('safeFailover cannot work here');
    expect(error.message).toMatch(cause);
  });
});

describeWithBinary('it works', () => {
  it('on one address that checks slots', async () => {
    const server = await stopAfterTest(startSlotChecker());
    const { locks } = await startMember(server.url, [server]);
    expect(await locks.withLock('a', (lock) => lock.fencingToken, { fencing: true })).toBeGreaterThan(0);
  });

  it('for a resume that is the first call of its process, and does not wait', async () => {
    const server = await stopAfterTest(startRedis());
    const { locks } = await startMember(server.url, [server]);
    const ticket = await (await locks.acquire('a')).detach('1m');
    const fresh = await startLocks({ redis: server.url, safeFailover: LEASE });
    expect((await fresh.resume(ticket, { waitTime: 0 })).held).toBe(true);
  });

  it('with replicas', async () => {
    const server = await stopAfterTest(startRedis());
    const replica = await stopAfterTest(startReplica(server));
    const { locks } = await startMember(server.url, [server], { replicas: { count: 1 } });
    const lock = await locks.acquire('a');
    await lock.extend('5m');
    expect(await replica.admin.pttl('lock:a')).toBeGreaterThan(60_000);
  });
});

describeWithBinary('on a Cluster', () => {
  const cluster = sharedServer(startCluster);
  const start = async () => startMember(cluster.client({ lazyConnect: true }), await cluster.masters());

  it('a hold is renewed, and a lock granted, while its slot migrates', async () => {
    const { locks } = await start();
    const lock = await locks.acquire('{moving}a');
    await cluster.migrateSlot('{moving}', {
      async during(stage, target) {
        await lock.extend('5m');
        if (stage === 'after') await locks.withLock('{moving}b', () => {});
        expect(
          await target.admin.cluster('COUNTKEYSINSLOT', await target.admin.cluster('KEYSLOT', 'moving')),
        ).toBe(stage === 'after' ? 1 : 0);
      },
    });
    await lock.release();
  });

  it("nothing pauses when a roster's own slot migrates, however slowly, and each master has a roster again", async () => {
    const { locks, logs } = await start();
    const held = await Promise.all(times(20, (at) => locks.acquire(`held:${at}`)));
    const masters = await cluster.masters();
    const [roster] = await cluster.nodes[0].admin.keys('redisson_lock_roster:*');
    logs.length = 0;
    await cluster.migrateSlot(roster, {
      async during(stage) {
        if (stage !== 'after') return;
        const { admin } = cluster.nodes[0];
        const [spare] = await until(
          async () =>
            (await admin.keys('redisson_lock_roster:*')).length > 0 && admin.keys('redisson_lock_roster:*'),
        );
        expect(await admin.hget(spare, 'state')).toBe('open');
      },
    });
    const isCurrent = async ({ admin }) => {
      const identity = /master_replid:(\w{16})/.exec(await admin.info('replication'))![1];
      const rosters = await admin.keys('redisson_lock_roster:*');
      const all = await Promise.all(rosters.map((key) => admin.hgetall(key)));
      return all.some(({ id, state }) => id === identity && state === 'open');
    };
    await until(async () => (await Promise.all(masters.map(isCurrent))).every(Boolean));
    await untilGranting(locks);
    expect(logs).toEqual([]);
    await Promise.all(held.map((lock) => lock.release()));
  });
});

it('the roster is stored as the manual says', async () => {
  const server = await stopAfterTest(startRedis());
  const { locks } = await startMember(server.url, [server]);
  const id = /master_replid:(\w{16})/.exec(await server.admin.info('replication'))![1];
  expect(await server.admin.hgetall(ROSTER)).toEqual({
    [`@${(await locks.acquire('a')).owner.split(':')[0]}`]: expect.stringMatching(
      `^${id} \\d{13} \\d{13} - \\S+/${process.pid}$`,
    ),
    id,
    run: /run_id:(\w{16})/.exec(await server.admin.info('server'))![1],
    since: expect.stringMatching(/^\d{13}$/),
    lease: '3000',
    state: 'open',
    closed: expect.stringMatching(/^\d+$/),
  });
  expect(await server.admin.pttl(ROSTER)).toBe(-1);
});

describeWithBinary('a pause', () => {
  it('does not start anew when the roster moves to another slot', async () => {
    const cluster = await stopAfterTest(startCluster());
    const { admin } = cluster.nodes[0];
    await startLocks({ redis: cluster.client({ lazyConnect: true }), safeFailover: '10m' });
    const rosterBut = (other?: string) =>
      until(async () => (await admin.keys('redisson_lock_roster:*')).find((key) => key !== other));
    const first = await rosterBut();
    await cluster.migrateSlot(first, {
      async during(stage) {
        if (stage !== 'before') return;
        await admin.hincrby(first, 'closed', -700_000);
        // Two check-ins, so that the first of them has been answered.
        for (const _ of [1, 2]) {
          const before = String(await admin.hvals(first));
          await until(async () => String(await admin.hvals(first)) !== before);
        }
      },
    });
    const second = await rosterBut(first);
    expect(Number(await admin.hget(second, 'closed')) - Date.now()).toBeLessThan(200_000);
  });
});
