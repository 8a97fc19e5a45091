// What a Redis user needs, and what happens with less.
import { LUA } from '../../lib/store/lua.generated.js';
import { startCluster } from '../../tooling/redis/index.js';
import { MODES } from '../contract/backends.js';
import { startReplicaApp } from '../support/apps.js';
import { failure, sleep, track, uniqueKey, until } from '../support/async.js';
import { describeWithBinary, sharedServer, startConnected, untilListening } from '../support/faults.js';

const words = (text: string) => text.trim().split(/\s+/);
const KEYS = words('~lock:* ~{lock:* ~redisson_lock_* ~lock_writers:* ~lock_readers:* ~lock_invited:*');
const CHANNELS = words('&redisson_lock__channel:* &redisson_rwlock:*');
const COMMANDS = words(`
  +eval +evalsha +time +info +scan +wait +subscribe +unsubscribe +publish
  +exists +del +rename +pttl +pexpire +persist +get +set
  +hset +hget +hmget +hgetall +hexists +hdel +hlen +hrandfield
  +rpush +lpop +lindex +lrem +zadd +zrem +zscore +zcount +zremrangebyscore`);
const CLUSTER = words('~{*}lock:* +cluster|slots +asking');
const CLUSTER_7 = words('+pubsub|shardnumsub +ssubscribe +sunsubscribe +spublish');

const server = sharedServer();

async function addUser(nodes, rules: string[]) {
  const user = { username: uniqueKey('user').replace(':', '-'), password: 'secret' };
  for (const { admin } of nodes) {
    await admin.acl('SETUSER', user.username, 'on', '>secret', 'resetchannels', ...rules);
    await admin.acl('LOG', 'RESET');
  }
  return user;
}

const startAs = async (rules: string[], settings = {}) =>
  startReplicaApp({
    redis: { host: server.host, port: server.port, ...(await addUser([server], rules)) },
    ...settings,
  });

/** What the server has denied, apart from ioredis's optional introductions. */
async function denials(nodes) {
  const entries = (await Promise.all(nodes.map(({ admin }) => admin.acl('LOG', 100)))).flat();
  return entries.map((entry) => entry[entry.indexOf('object') + 1]).filter((name) => !/^client\b/.test(name));
}

async function useEverything(redis, masterOf) {
  const [{ locks, logs }, { locks: rival }] = await Promise.all([
    startConnected({ redis, fencing: true }),
    startConnected({ redis, fencing: true }),
  ]);
  for (const { hold, rival: inTheWay } of [
    ...MODES,
    { hold: { mode: 'write' }, rival: { mode: 'read' } },
  ] as typeof MODES) {
    for (const key of [uniqueKey(), `{${uniqueKey()}}:tagged`, `${uniqueKey()}}odd`]) {
      const lock = await locks.acquire(key, { ...hold, fencing: false });
      await lock.run(() => locks.withLock(key, () => lock.extend('1m'), hold));
      expect(await rival.tryAcquire(key, { ...inTheWay, waitTime: 30 })).toBeNull();
      const waiting = rival.acquire(key, { ...inTheWay, holdAtLeast: '20s' });
      await untilListening(await masterOf(`lock:${key}`), key);
      await lock.release();
      await (await waiting).release();
      expect((await locks.list(key)[Symbol.asyncIterator]().next()).value.key).toBe(key);
      expect(await locks.forceRelease(key)).toBe(true);
    }
  }
  await Promise.all([1, 2, 3].map(() => locks.withLock('handed over', () => {})));
  expect(logs.filter((line) => !line.startsWith('log:'))).toEqual([]);
}

it('the least rule serves every mode and operation', async () => {
  const user = await addUser([server], [...KEYS, ...CHANNELS, ...COMMANDS]);
  await useEverything({ host: server.host, port: server.port, ...user }, () => server);
  expect(await denials([server])).toEqual([]);
});

it('the least rule has every command that a script calls', async () => {
  const calls = Object.values(LUA)
    .join()
    .matchAll(/redis\.p?call\('(\w+)'/g);
  const used = new Set([...calls].map(([, name]) => `+${name!.toLowerCase()}`));
  expect(used.size).toBeGreaterThan(10);
  expect(COMMANDS).toEqual(expect.arrayContaining([...used]));
});

describeWithBinary('on a Cluster', () => {
  const cluster = sharedServer(startCluster);

  it('the least rule serves every mode and operation', async () => {
    const [hasShards] = await cluster.nodes[0].admin.command('INFO', 'spublish');
    const extra = [...CLUSTER, ...(hasShards ? CLUSTER_7 : ['+pubsub'])];
    const redisOptions = await addUser(cluster.nodes, [...KEYS, ...CHANNELS, ...COMMANDS, ...extra]);
    await useEverything(cluster.client({ lazyConnect: true, redisOptions }), cluster.masterOf);
    expect(await denials(cluster.nodes)).toEqual([]);
  });
});

it.each(MODES)('without channels, $mode waiters poll, and one warning says so', async ({ hold, rival }) => {
  const { locks, logs } = await startAs([...KEYS, ...COMMANDS]);
  const lock = await locks.acquire(uniqueKey(), hold);
  const waiting = track(locks.acquire(lock.key, { ...rival, waitTime: '10s' }));
  await until(() => logs.some((line) => line.startsWith('warn:')));
  await sleep(hold.mode ? 0 : 1300);
  await lock.release();
  await (await waiting).release();
  expect(logs.filter((line) => !line.startsWith('log:'))).toEqual([
    expect.stringContaining('may not subscribe'),
  ]);
});

it.each([
  ['scripts', [...KEYS, ...COMMANDS, '-evalsha'], /NOPERM.*evalsha/],
  ['a command inside a script', [...KEYS, ...COMMANDS, '-hset'], /can't run this command|permission/],
  ['the keys', ['~other:*', ...COMMANDS], /NOPERM.*key/],
])('a user that may not use %s is refused at once', async (_, rules, cause) => {
  const { locks } = await startAs(rules, { waitTime: Infinity });
  const error = await failure(locks.acquire(uniqueKey()));
  expect(error).toMatchObject({ code: 'LOCK_UNAVAILABLE', message: expect.stringMatching(cause) });
});

it('sends no releases after a call that Redis would not run', async () => {
  const { locks } = await startAs(['~other:*', '~redisson_lock_roster:*', ...COMMANDS]);
  await failure(locks.acquire(uniqueKey()));
  await sleep(600);
  const [entry] = await server.admin.acl('LOG');
  expect(entry[entry.indexOf('count') + 1]).toBe(1);
});

it('a forbidden key fails only its own caller', async () => {
  const { locks } = await startAs(['~lock:allowed', ...COMMANDS]);
  const [allowed, forbidden] = await Promise.allSettled([
    locks.acquire('allowed'),
    locks.acquire('forbidden'),
  ]);
  expect([allowed.status, forbidden.status]).toEqual(['fulfilled', 'rejected']);
});

it('a user that may not set an expiry leaves no lock for good', async () => {
  const { locks } = await startAs([...KEYS, ...COMMANDS, '-pexpire']);
  const key = uniqueKey();
  expect((await failure(locks.acquire(key))).code).toBe('LOCK_UNAVAILABLE');
  await until(async () => !(await server.admin.exists(`lock:${key}`)));
});
