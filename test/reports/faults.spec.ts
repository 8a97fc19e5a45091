import { jest } from '@jest/globals';
import { startRedis, startShardingProxy } from '../../tooling/redis/index.js';
import { complaintsIn, numberedKeys } from '../endpoints/support.js';
import { startAppProcess } from '../support/app-process.js';
import { failure, sleep } from '../support/async.js';
import {
  describeWithBinary,
  keysOn,
  sharedServer,
  startConnected,
  stopAfterTest,
} from '../support/faults.js';
import { eventually, untilExplained } from './scenarios.js';

const server = sharedServer(startRedis);
beforeEach(() => server.admin.flushall());

it('a frozen holder is explained for as long as its lock lasts, and then its report expires', async () => {
  const { host, port } = server;
  const [holder, { locks }] = await Promise.all([
    startAppProcess({ redis: { host, port }, instanceName: 'frozen', watchdogTimeout: '4500ms' }),
    startConnected({ redis: server.url }),
  ]);
  await holder.ask('acquire', 'k', { name: 'import' });
  await untilExplained(locks, 'k');
  holder.signal('SIGSTOP');
  let last;
  await eventually(async () => {
    const seen = await locks.explain('k');
    last = seen ?? last;
    return !seen;
  });
  expect(last.holders).toMatchObject([{ reported: true, instance: 'frozen', name: 'import' }]);
  expect(last.holders[0].heldFor).toBeGreaterThan(3000);
  expect(last.holders[0].pid).not.toBe(process.pid);
  await eventually(async () => (await locks.overview()).processes.length === 0);
  for (const key of await keysOn(server)) expect(await server.admin.pttl(key)).not.toBe(-1);
});

it('a narrower ACL turns reports off with one warning, and leaves the locks alone', async () => {
  const narrow = [
    ['~lock:*', '+@all'],
    ['~*', '+@all', '-time'],
    ['~*', '+@all', '-hgetall'],
  ];
  const replicas: any[] = [];
  for (const [at, rules] of narrow.entries()) {
    await server.admin.acl('SETUSER', `user${at}`, 'on', '>secret', ...rules);
    const redis = { host: server.host, port: server.port, username: `user${at}`, password: 'secret' };
    // The failover protection would have a warning of its own.
    replicas.push(await startConnected({ redis, safeFailover: false }));
  }
  // Nest has one logger for all.
  const { logs } = replicas.at(-1);
  const held = await Promise.all(replicas.map(({ locks }, at) => locks.acquire(`k${at}`)));
  await eventually(() => complaintsIn(logs).length === narrow.length);
  const posts = replicas.map(({ locks }) => jest.spyOn(locks.engine.store.board, 'post'));
  await sleep(900);
  expect(posts.flatMap(({ mock }) => mock.calls)).toEqual([]);
  expect(complaintsIn(logs)).toEqual(narrow.map(() => expect.stringMatching(/^warn: Reports .* turned off/)));
  expect(await replicas[0].locks.explain('k0')).toMatchObject({ holders: [{ reported: false }], cut: true });
  expect((await failure(replicas[0].locks.overview())).message).toContain('NOPERM');
  await Promise.all(held.map((lock) => lock.release()));
  for (const key of await keysOn(server)) expect(await server.admin.pttl(key)).not.toBe(-1);
});

it('reports go on once a full server has room again, and pass over an entry that is none', async () => {
  const { locks, logs } = await startConnected({ redis: server.url });
  await locks.acquire('k');
  await server.admin.hset('redisson_lock_reports:{lock:reports}:times', 'other', `1 ${Date.now() + 60_000}`);
  await server.admin.hset('redisson_lock_reports:{lock:reports}:waits', 'other', '{"groups":7');
  // Redis 6.2 counts a script's OOM under another name.
  const errorsBefore = await server.admin.info('errorstats');
  await server.admin.config('SET', 'maxmemory', 1);
  try {
    await eventually(async () => (await server.admin.info('errorstats')) !== errorsBefore);
  } finally {
    await server.admin.config('SET', 'maxmemory', 0);
  }
  await untilExplained(locks, 'k');
  expect(complaintsIn(logs)).toEqual([]);
});

it('the waits of a report from a master whose clock was ahead do not count', async () => {
  const { locks } = await startConnected({ redis: server.url });
  const groups = [{ key: 'k', mode: 'exclusive', count: 1, longestWait: 1000 }];
  const waits = JSON.stringify({ instance: 'dead', pid: 1, total: 1, cut: false, groups, blocked: [] });
  await server.admin.hset('redisson_lock_reports:{lock:reports}:waits', 'other', waits);
  const explainIfPosted = async (at: number) => {
    await server.admin.hset('redisson_lock_reports:{lock:reports}:times', 'other', `${at} ${at + 30_000}`);
    return locks.explain('k');
  };
  expect(await explainIfPosted(Date.now())).toMatchObject({ waiters: [{ instance: 'dead' }] });
  expect(await explainIfPosted(Date.now() + 60_000)).toBeNull();
});

it('a shutdown takes the report back', async () => {
  const { app, locks } = await startConnected({ redis: server.url });
  const lock = await locks.acquire('k', { leaseTime: '1h' });
  await untilExplained(locks, 'k');
  await lock.release();
  await app.close();
  await eventually(async () => (await keysOn(server)).length === 0);
});

describeWithBinary('behind a proxy', () => {
  it('a report to a shard that stands still holds up no lock, and is no outage', async () => {
    const proxy = await stopAfterTest(startShardingProxy());
    const stalled = proxy.shardOf('redisson_lock_reports:{lock:reports}:times');
    const [held, taken] = numberedKeys(20).filter((key) => proxy.shardOf(`lock:${key}`) !== stalled);
    const { locks, logs } = await startConnected({
      redis: proxy.url,
      storeTimeout: 1000,
      safeFailover: false,
    });
    await locks.acquire(held!);
    await untilExplained(locks, held!);
    await stalled.pause();
    // Long enough for a report to be sent and to time out.
    const end = performance.now() + 2000;
    while (performance.now() < end)
      await locks.withLock(taken!, () => sleep(10), { waitTime: 0, outageWaitTime: 0 });
    expect([complaintsIn(logs), locks.engine.store.reach.troubled]).toEqual([[], false]);
  });
});

it('names the process of a young hold from its report of others, without a roster', async () => {
  const start = (instanceName: string) =>
    startConnected({ redis: server.url, instanceName, safeFailover: false });
  const [{ locks: web }, { locks: operator }] = [await start('wéb 1'), await start('operator')];
  const holderOf = async (key: string, locks = operator) => (await locks.explain(key))!.holders[0];
  const named = { instance: 'wéb 1', pid: process.pid };
  await web.acquire('old');
  expect(await holderOf('old', web)).toMatchObject(named);
  await untilExplained(operator, 'old');
  await web.acquire('young');
  expect(await holderOf('young')).toMatchObject(named);
});
