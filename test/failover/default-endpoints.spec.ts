// Where the default protection works, where it gives way, and that it is one and the same however a server is named.
import { jest } from '@jest/globals';
import { Redis } from 'ioredis';
import { probeEndpoint } from '../../lib/store/connection/endpoint.js';
import { rosterKey } from '../../lib/store/key-names.js';
import { SCRIPTS } from '../../lib/store/scripts.js';
import { startCluster, startRedis, startReplica, startShardingProxy } from '../../tooling/redis/index.js';
import { acquireAtOnce, complaintsIn, grantedTo, numberedKeys } from '../endpoints/support.js';
import { wakes } from '../endpoints/waking.js';
import { startLocks, startReplicaApp } from '../support/apps.js';
import { failure, until } from '../support/async.js';
import { describeWithBinary, stopAfterTest, times } from '../support/faults.js';
import { isRedis6 } from '../support/versions.js';
import { membersOf, ROSTER, stateOf } from './support.js';

async function startRefusing(...rules: string[]) {
  const server = await startRedis();
  await server.admin.acl('SETUSER', 'app', 'on', '>secret', '~*', '&*', '+@all', ...rules);
  return { ...server, url: `redis://app:secret@${server.host}:${server.port}` };
}

const warningsIn = (logs: string[]) => logs.filter((line) => line.includes('safeFailover'));
const rostersOn = ({ admin }): Promise<string[]> => admin.keys('redisson_lock_roster:*');

describeWithBinary('locks work without the protection, and one warning says why:', () => {
  it.each([
    ['a sharding proxy', () => startShardingProxy(), /several servers/],
    ['no INFO', () => startRefusing('-info'), /needs INFO in scripts/],
    ['no TIME', () => startRefusing('-time'), /needs TIME in scripts/],
    ["no right to the roster's key", () => startRefusing('resetkeys', '~lock:*'), /NOPERM/],
  ])('%s', async (_, start: () => Promise<any>, cause) => {
    const { url } = await stopAfterTest(start());
    const rival = await startLocks({ redis: url, safeFailover: false });
    const { locks, logs } = await startReplicaApp({ redis: url, reports: false });
    const keys = numberedKeys(20);
    const held = await acquireAtOnce(locks, keys, { waitTime: 0 });
    expect(await grantedTo(rival, keys)).toEqual([]);
    locks.engine.store['link'].connection.reset(0);
    await Promise.all(held.map((lock) => lock.extend('1m')));
    expect(warningsIn(logs)).toEqual([expect.stringMatching(/^warn: .* a second holder/)]);
    expect(locks.engine.holds.membership!.obstacle).toMatch(cause);
  });

  it('a permission that is taken away under a holder, until it is given back', async () => {
    const { url, admin } = await stopAfterTest(startRefusing());
    const { locks, logs } = await startReplicaApp({ redis: url });
    const lock = await locks.acquire('a');
    await admin.acl('SETUSER', 'app', '-info');
    await lock.extend('1m');
    expect(warningsIn(logs)).toHaveLength(1);
    await admin.acl('SETUSER', 'app', '+info');
    await admin.call('CLIENT', 'KILL', 'USER', 'app');
    await until(() => locks.engine.holds.membership!.obstacle === undefined);
    await lock.release();
  });
});

describeWithBinary('the protection comes on', () => {
  it('once a probe that a passing fault has cut short is complete', async () => {
    const server = await stopAfterTest(startRedis());
    const { call } = Redis.prototype;
    let probes = 0;
    const refusal = Object.assign(new Error('ERR upstream failure'), { command: { name: 'eval' } });
    const spy = jest.spyOn(Redis.prototype, 'call').mockImplementation(function (
      this: Redis,
      ...args: any[]
    ) {
      return args[1] === SCRIPTS.probe.source && ++probes === 30
        ? Promise.reject(refusal)
        : Reflect.apply(call, this, args);
    });
    const { locks, logs } = await startReplicaApp({ redis: server.url });
    await until(() => warningsIn(logs).length > 0).finally(() => spy.mockRestore());
    await until(() => locks.engine.holds.membership!.obstacle === undefined);
    expect(await membersOf(server)).toHaveLength(1);
  });
});

describeWithBinary('the protection stays on', () => {
  it('without the right to WAIT', async () => {
    const server = await stopAfterTest(startRefusing('-wait'));
    await stopAfterTest(startReplica(server));
    const { locks, logs } = await startReplicaApp({ redis: server.url });
    await locks.withLock('a', () => {}, { waitTime: 0 });
    expect([complaintsIn(logs), await stateOf(server)]).toEqual([[], 'open']);
  });

  (isRedis6 ? it.skip : it)('through a passing refusal', async () => {
    const server = await stopAfterTest(startRedis({ args: ['--min-replicas-to-write', '1'] }));
    const { locks } = await startReplicaApp({ redis: server.url, storeTimeout: 500 });
    expect((await failure(locks.tryAcquire('a'))).message).toContain('NOREPLICAS');
    expect(locks.engine.holds.membership!.obstacle).toBeUndefined();
    await server.admin.config('SET', 'min-replicas-to-write', 0);
    await locks.withLock('a', () => {});
    expect(await membersOf(server)).toHaveLength(1);
  });

  it('when the server gets a new identity in the midst of the probe', async () => {
    const server = await stopAfterTest(startRedis());
    const client = server.client();
    const call = client.call.bind(client);
    let calls = 0;
    jest.spyOn(client, 'call').mockImplementation((...args) => {
      // As when its first replica attaches.
      if (++calls === 30) void client.multi().replicaof(server.host, 1).replicaof('NO', 'ONE').exec();
      return call(...args);
    });
    const { servers, mixesKeys } = await probeEndpoint(client, 'lock:');
    expect([servers.size, mixesKeys]).toEqual([1, true]);
  });

  it('with no pause while allkeys-lru evicts the roster', async () => {
    const args = ['--maxmemory', '4mb', '--maxmemory-policy', 'allkeys-lru'];
    const server = await stopAfterTest(startRedis({ args }));
    const { locks } = await startReplicaApp({ redis: server.url });
    await locks.withLock('a', () => {});
    const value = 'x'.repeat(10_000);
    let [written, evictions] = [0, 0];
    while (evictions < 3) {
      await until(
        async () => {
          await Promise.all(times(100, () => server.admin.set(`cache:${written++}`, value)));
          expect(await locks.tryAcquire(`key:${written}`, { leaseTime: 5000 })).not.toBeNull();
          return (await rostersOn(server)).length === 0;
        },
        { timeout: 15_000 },
      );
      evictions++;
      expect(await until(() => server.admin.hget(ROSTER, 'state'))).toBe('open');
    }
  });
});

describeWithBinary('a Cluster', () => {
  const expectOneRosterWith = async (master, count: number) => {
    const rosters = await rostersOn(master);
    expect(rosters).toHaveLength(1);
    expect((await master.admin.hkeys(rosters[0])).filter((field) => field[0] === '@')).toHaveLength(count);
  };

  it('of one shard has one roster and one channel, however it is named', async () => {
    const { nodes } = await stopAfterTest(startCluster({ masters: 1, replicas: 1 }));
    const urls = [nodes[0].url, nodes[0].url.replace('redis:', 'redis+cluster:'), nodes[1].url];
    const all = await Promise.all(urls.map((redis) => startLocks({ redis })));
    for (const locks of all) await locks.withLock('a', () => {});
    await expectOneRosterWith(nodes[0], 3);
    for (const pair of [all.slice(0, 2), all.slice(0, 2).reverse()])
      expect(await wakes([nodes[0]], pair, { hold: {}, rival: {} })).toBe(true);
  });

  it('has one roster on the master that a tag in the prefix leads to', async () => {
    const cluster = await stopAfterTest(startCluster());
    // One tag for the last master, which has the highest slot, and one for the first.
    for (const keyPrefix of ['{a}:lock:', '{b}:lock:']) {
      const master = await cluster.masterOf(keyPrefix);
      for (const redis of [master.url, cluster.client({ lazyConnect: true })])
        await (await startLocks({ redis, keyPrefix })).withLock('a', () => {});
      const rosters = (await rostersOn(master)).filter((key) => key.endsWith(keyPrefix));
      expect(rosters).toHaveLength(1);
    }
  });

  it("of one shard, named by redis://, goes on when a new shard takes the roster's slot", async () => {
    const {
      nodes: [first],
    } = await stopAfterTest(startCluster({ masters: 1 }));
    const { locks } = await startReplicaApp({ redis: first.url });
    const lock = await locks.acquire('a');
    const second = await stopAfterTest(startRedis({ args: ['--cluster-enabled', 'yes'] }));
    await first.admin.cluster('MEET', second.host, second.port);
    const id = await second.admin.cluster('MYID');
    await until(async () => (await second.admin.cluster('INFO')).includes('cluster_state:ok'));
    await until(async () => (await first.admin.cluster('NODES')).includes(id));
    await second.admin.cluster('SETSLOT', 16_383, 'IMPORTING', await first.admin.cluster('MYID'));
    await first.admin.cluster('SETSLOT', 16_383, 'MIGRATING', id);
    await first.admin.call('MIGRATE', second.host, second.port, rosterKey('lock:', 16_383), 0, 5000);
    for (const { admin } of [second, first]) await admin.cluster('SETSLOT', 16_383, 'NODE', id);

    await until(async () => (await rostersOn(first)).includes(rosterKey('lock:', 16_382)));
    await locks.withLock('b', () => {});
    await lock.extend('1m');
    await lock.release();
  });
});
