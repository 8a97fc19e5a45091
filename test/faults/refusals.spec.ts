// Errors that waiting cannot cure. Every call here may wait for ever, so one that returns did not wait.
import { inspect } from 'node:util';
import { startCluster, startRedis, startRedisWithout, startReplica } from '../../tooling/redis/index.js';
import { MODES } from '../contract/backends.js';
import { startReplicaApp } from '../support/apps.js';
import { failure, uniqueKey, until } from '../support/async.js';
import {
  describeWithBinary,
  sharedServer,
  startConnected,
  stopAfterTest,
  untilRenewed,
} from '../support/faults.js';

const PASSWORD = 'right p@ss/word';
const server = sharedServer(() => startRedis({ password: PASSWORD }));

async function refusalOf(redis) {
  const { locks, logs } = await startReplicaApp({ redis, waitTime: Infinity, storeTimeout: '1m' });
  const acquire = () => failure(locks.acquire('key', { signal: AbortSignal.timeout(8000) }));
  const [error, again] = [await acquire(), await acquire()];
  expect(error).toMatchObject({ code: 'LOCK_UNAVAILABLE' });
  expect(again.message).toBe(error.message);
  return { message: error.message, everything: inspect([error, logs], { depth: null, showHidden: true }) };
}

describe('logging in', () => {
  it('names a wrong password, and never shows it', async () => {
    const { message, everything } = await refusalOf(`redis://:hunter2@${server.host}:${server.port}`);
    expect(message).toContain('WRONGPASS');
    expect(everything).not.toContain('hunter2');
  });

  it('never shows a password that a server without AUTH repeats', async () => {
    const { host, port } = await stopAfterTest(startRedisWithout(['AUTH']));
    const { locks, logs } = await startReplicaApp({
      redis: { host, port, password: 'hunter2' },
      storeTimeout: 1000,
    });
    const error = await failure(locks.inspect('key'));
    expect(error.message).toMatch(/unknown command/);
    expect(inspect([error, logs], { depth: null })).not.toContain('hunter2');
  });

  it('names a missing password', async () => {
    expect((await refusalOf({ host: server.host, port: server.port })).message).toContain('NOAUTH');
  });

  it('recovers once the server accepts the password', async () => {
    const { host, port } = server;
    const { locks } = await startReplicaApp({ redis: { host, port, username: 'late', password: 'secret' } });
    expect((await failure(locks.acquire('key'))).message).toContain('WRONGPASS');
    await server.admin.acl('SETUSER', 'late', 'on', '>secret', '~*', '+@all');
    await until(() => locks.withLock('key', () => true));
  });

  it('never locks in database 0 in place of one that it cannot select', async () => {
    expect((await refusalOf(`${server.url}/99`)).message).toContain('DB index');
    expect(await server.admin.exists('lock:key')).toBe(0);
  });
});

describe('out of memory', () => {
  const setLimit = (bytes: number) => server.admin.config('SET', 'maxmemory', bytes);
  afterEach(() => setLimit(0));

  it.each(MODES)('refuses a new $mode lock, but renews and releases a held one', async ({ hold }) => {
    const { locks } = await startConnected({ redis: server.url, watchdogTimeout: 1500, waitTime: Infinity });
    const lock = await locks.acquire(uniqueKey(), hold);
    await setLimit(1);
    const refusedKey = uniqueKey();
    const error = await failure(locks.acquire(refusedKey, hold));
    expect(error).toMatchObject({ code: 'LOCK_UNAVAILABLE', message: expect.stringContaining('OOM') });
    await untilRenewed(server, lock.key);
    await lock.release();
    expect(await server.admin.exists(`lock:${lock.key}`, `lock:${refusedKey}`)).toBe(0);
  });
});

describeWithBinary('on a Cluster', () => {
  const cluster = sharedServer(() => startCluster({ password: PASSWORD }));

  it('names a wrong password, and never shows it', async () => {
    const { message, everything } = await refusalOf(
      cluster.client({ lazyConnect: true, redisOptions: { password: 'hunter2' } }),
    );
    expect(message).toContain('WRONGPASS');
    expect(everything).not.toContain('hunter2');
  });
});

describeWithBinary('a replica in place of the master', () => {
  it('is named as the cause, and serves once it is promoted', async () => {
    const replica = await stopAfterTest(startReplica(server));
    const { locks } = await startReplicaApp({ redis: replica.url, storeTimeout: 1500 });
    expect((await failure(locks.tryAcquire(uniqueKey()))).message).toContain('READONLY');
    await replica.admin.replicaof('NO', 'ONE');
    expect(await locks.withLock(uniqueKey(), () => 'granted')).toBe('granted');
  });
});
