import { jest } from '@jest/globals';
import {
  startSlotChecker,
  startCluster,
  startLikeRedis60,
  startRedis,
  startRedisWithout,
} from '../../tooling/redis/index.js';
import { startReplicaApp } from '../support/apps.js';
import { track, uniqueKey, until } from '../support/async.js';
import { describeWithBinary, startConnected, stopAfterTest } from '../support/faults.js';
import { entriesOf, evict, evicting, makeEvicting, startEvicting, WITNESS } from './support.js';

const warnings = (logs: string[]) => logs.filter((line) => line.includes('maxmemory-policy'));

it.each([
  ['noeviction', '200mb', false, 0],
  ['allkeys-lru', '0', false, 0],
  ['volatile-ttl', '200mb', true, 0],
  ['allkeys-lru', '200mb', true, 1],
])(
  'under %s with maxmemory %s, has a witness from the first call: %s',
  async (policy, limit, kept, warned) => {
    const server = await stopAfterTest(startEvicting(policy, limit));
    const { locks, logs } = await startReplicaApp({ redis: server.url });
    const { owner } = await locks.acquire('first');
    const entry = expect.stringMatching(new RegExp(`^\\d{13} exclusive 1 0 0 ${owner} - -$`));
    expect(await server.admin.hgetall(WITNESS)).toEqual(kept ? { 'lock:first': entry } : {});
    expect(await server.admin.pttl(WITNESS)).toBe(kept ? -1 : -2);
    expect(warnings(logs)).toHaveLength(warned);
  },
);

it('notes the locks that it holds when Redis begins to evict, and removes them when it has stopped', async () => {
  const server = await stopAfterTest(startRedis());
  const { locks } = await startConnected({ redis: server.url });
  const lock = await locks.acquire('early', { leaseTime: '1h' });
  await makeEvicting([server]);
  await until(async () => (await entriesOf([server], 'early')).length === 1, { timeout: 25_000 });
  expect(parseInt((await entriesOf([server], 'early'))[0]!) - Date.now()).toBeGreaterThan(3_000_000);
  await server.admin.config('SET', 'maxmemory-policy', 'noeviction');
  await server.admin.call('CLIENT', 'KILL', 'TYPE', 'normal');
  await until(() => lock.extend('2h').then(() => true));
  await lock.release();
  expect(await server.admin.exists(WITNESS)).toBe(0);
});

it('keeps a witness where the server will not tell its policy', async () => {
  const server = await stopAfterTest(startEvicting());
  await server.admin.acl('SETUSER', 'default', '-info');
  const redis = { host: server.host, port: server.port, enableReadyCheck: false };
  await (await startConnected({ redis })).locks.acquire('key');
  expect(await entriesOf([server], 'key')).toHaveLength(1);
});

it.each([
  ['TIME', () => startRedisWithout(['TIME']), []],
  ['NOPERM', startRedis, ['resetkeys', '~lock:*']],
])('locks without a witness, and warns once, where it is refused: %s', async (cause, start, rules) => {
  const server = await stopAfterTest<any>(start());
  await makeEvicting([server]);
  await server.admin.acl('SETUSER', 'app', 'on', '>secret', '~*', '&*', '+@all', ...rules);
  const redis = { host: server.host, port: server.port, username: 'app', password: 'secret' };
  const { locks, logs } = await startConnected({ redis });
  expect(await locks.withLock('key', () => server.admin.exists('lock:key', WITNESS))).toBe(1);
  expect(warnings(logs)).toEqual([expect.stringContaining(cause)]);
});

it.each([
  ['this server', startRedis],
  ['Redis 6.0', startLikeRedis60],
])('sweeps the entries of locks that were left to expire, on %s', async (_, start) => {
  const server = await stopAfterTest<any>(start());
  await makeEvicting([server]);
  const { locks } = await startConnected({ redis: server.url });
  const leave = (at: number) => locks.acquire(`left:${at % 50}`, { mode: 'read', leaseTime: 1000 });
  await Promise.all(Array.from({ length: 200 }, (_, at) => leave(at)));
  await locks.acquire('left:7', { mode: 'read', leaseTime: '1m' });
  await until(async () => {
    await Promise.all(Array.from({ length: 20 }, () => locks.withLock(uniqueKey(), () => {})));
    return (await server.admin.hlen(WITNESS)) === 1;
  });
  expect(await server.admin.hget(WITNESS, 'lock:left:7')).toMatch(/ read .* - -$/);
});

it('keeps the witness when a look at the policy fails for another reason than a refusal', async () => {
  const server = await stopAfterTest(startEvicting());
  const [a, b] = await Promise.all([1, 2].map(() => startConnected({ redis: server.url })));
  await a!.locks.acquire('key');
  await evict([server], 'key');
  const { eviction, link } = b!.locks.engine.store as any;
  const { ask } = link.connection;
  const failure = Object.assign(new Error('ERR upstream failure'), { command: { name: 'eval' } });
  const spy = jest.spyOn(link.connection, 'ask').mockImplementationOnce(ask).mockRejectedValueOnce(failure);
  await until(() => !eviction.looking);
  await eviction.look();
  expect(spy).toHaveBeenCalledTimes(2);
  expect(await b!.locks.tryAcquire('key')).toBeNull();
  expect(warnings(b!.logs)).toEqual([]);
});

describeWithBinary('a witness for each slot', () => {
  it('is swept by the next grant in its slot', async () => {
    const server = await stopAfterTest(startSlotChecker());
    await makeEvicting([server]);
    const { locks } = await startConnected({ redis: server.url });
    for (let round = 0; round < 5; round++) {
      await locks.acquire(`{${round}}left`, { leaseTime: 300 });
    }
    await until(async () => (await locks.inspect('{4}left')) === null);
    for (let round = 0; round < 5; round++) await locks.withLock(`{${round}}next`, () => {});
    expect(await server.admin.keys('redisson_lock_witness:*')).toEqual([]);
  });
});

describeWithBinary('while a slot migrates', () => {
  it('renews its locks, and grants them again once the witness has moved too', async () => {
    const cluster = await stopAfterTest(startCluster({ masters: 2, ...evicting() }));
    const { locks } = await startConnected({ redis: cluster.client(), storeTimeout: 5000 });
    const [held, evicted] = [await locks.acquire('{a}held'), await locks.acquire('{a}evicted')];
    await evict(cluster.nodes, 'evicted');
    const source = await cluster.masterOf('{a}');
    const target = cluster.nodes.find((node) => node !== source);
    const slot = await source.admin.cluster('KEYSLOT', '{a}');
    const idOf = (node) => node.admin.cluster('MYID');
    const move = (...keys: string[]) =>
      source.admin.call('MIGRATE', target.host, target.port, '', 0, 5000, 'KEYS', ...keys);
    await target.admin.cluster('SETSLOT', slot, 'IMPORTING', await idOf(source));
    await source.admin.cluster('SETSLOT', slot, 'MIGRATING', await idOf(target));
    await move('lock:{a}held');

    const rival = track(locks.acquire('{a}evicted'));
    await held.extend('1h');
    await evicted.extend('1h').catch(() => {});
    await move(...(await source.admin.cluster('GETKEYSINSLOT', slot, 10)));
    for (const node of [target, source])
      await node.admin.cluster('SETSLOT', slot, 'NODE', await idOf(target));
    // Those two renewals went without the witness, and are made up for.
    const renewed = async () =>
      (await entriesOf(cluster.nodes, '{a}')).filter((entry) => parseInt(entry) > Date.now() + 3_000_000);
    await until(async () => (await renewed()).length === 2);
    await held.release();
    expect(rival.settled).toBe(false);
    await evicted.release().catch(() => {});
    await (await rival).release();
    expect(await entriesOf(cluster.nodes, '{a}')).toEqual([]);
  });
});
