// One Redis server forgets, stops, restarts or stands still.
import { freePort, startRedis } from '../../tooling/redis/index.js';
import { MODES } from '../contract/backends.js';
import { startReplicaApp } from '../support/apps.js';
import { aborted, failure, sleep, track, uniqueKey, until } from '../support/async.js';
import {
  describeWithBinary,
  keysOn,
  sharedServer,
  startConnected,
  stopAfterTest,
  timed,
  untilListening,
  untilRenewed,
} from '../support/faults.js';

const server = sharedServer();

it.each(MODES)('a $mode lock works with the scripts flushed before every step', async ({ hold }) => {
  const { locks } = await startConnected({ redis: server.url, watchdogTimeout: 1500 });
  const key = uniqueKey();
  const flush = () => server.admin.script('FLUSH');
  await flush();
  const lock = await locks.acquire(key, hold);
  await flush();
  await untilRenewed(server, key);
  await flush();
  await lock.run(() => locks.withLock(key, flush, hold));
  await flush();
  await lock.release();
  expect(await server.admin.keys(`*${key}*`)).toEqual([]);
});

it.each(MODES)('a $mode lock that is deleted under its work is reported lost', async ({ hold }) => {
  const { locks } = await startConnected({ redis: server.url });
  const key = uniqueKey();
  const work = () => server.admin.del(`lock:${key}`).then(() => 'result');
  const error = await failure(locks.withLock(key, work, hold));
  expect(error).toMatchObject({ code: 'LOCK_LOST', reason: 'removed', result: 'result' });
});

it('a short nested lease neither expires the outer hold nor stops its watchdog', async () => {
  const { locks } = await startConnected({ redis: server.url, watchdogTimeout: 1500 });
  const lock = await locks.acquire(uniqueKey());
  await lock.run(() => locks.withLock(lock.key, () => {}, { leaseTime: 200 }));
  await sleep(1700);
  expect((await locks.inspect(lock.key))!.holders).toEqual([{ owner: lock.owner, count: 1 }]);
  await lock.release();
});

describeWithBinary('a server that goes away', () => {
  it('tells holders of a restart without waiting for their next renewal, and serves waiters', async () => {
    const { locks } = await startConnected({ redis: server.url, watchdogTimeout: '5m' });
    const { locks: rival } = await startConnected({ redis: server.url });
    const held = await Promise.all(MODES.map(({ hold }) => locks.acquire(uniqueKey(), hold)));
    const waiting = track(rival.acquire(held[0]!.key));
    await untilListening(server, held[0]!.key);
    await server.restart();
    for (const { signal } of held) expect((await aborted(signal)).reason).toBe('removed');
    await Promise.allSettled(held.map((lock) => lock.release()));
    expect((await waiting).held).toBe(true);
  });

  it('tells the holder of a fixed lease of a restart too', async () => {
    const { locks } = await startConnected({ redis: server.url });
    const lock = await locks.acquire(uniqueKey(), { leaseTime: '8s' });
    await server.restart();
    expect((await aborted(lock.signal)).reason).toBe('removed');
  });

  it('keeps locks through a restart with an append-only file', async () => {
    const durable = await stopAfterTest(
      startRedis({ args: ['--appendonly', 'yes', '--appendfsync', 'always'] }),
    );
    const { locks } = await startConnected({ redis: durable.url, watchdogTimeout: '6s' });
    const held = await Promise.all(MODES.map(({ hold }) => locks.acquire(uniqueKey(), hold)));
    await durable.restart();
    for (const lock of held) await lock.extend('6s');
    for (const lock of held) await lock.release();
    expect(await durable.admin.keys('lock:*')).toEqual([]);
    // A report is taken back a moment later.
    await until(async () => (await keysOn(durable)).length === 0);
  });

  it('boots while Redis is down, says why calls fail, and recovers', async () => {
    const port = await freePort();
    const { locks } = await startReplicaApp({ redis: `redis://127.0.0.1:${port}`, storeTimeout: 400 });
    const calls = [
      locks.tryAcquire('key'),
      locks.inspect('key'),
      locks.forceRelease('key'),
      locks.list()[Symbol.asyncIterator]().next(),
    ];
    for (const error of await Promise.all(calls.map(failure))) {
      expect(error).toMatchObject({
        code: 'LOCK_UNAVAILABLE',
        message: expect.stringContaining('ECONNREFUSED'),
      });
    }
    const waiting = track(locks.acquire('key'));
    await stopAfterTest(startRedis({ port }));
    expect((await waiting).held).toBe(true);
  });

  it('fails calls in time while Redis stands still, and undoes what it grants afterwards', async () => {
    const { locks } = await startConnected({ redis: server.url, storeTimeout: 400 });
    const key = uniqueKey();
    await locks.withLock(key, () => {});
    server.pause();
    const { value: error, time } = await timed(() => failure(locks.acquire(key, { waitTime: 500 }))).finally(
      server.resume,
    );
    expect(error.code).toBe('LOCK_UNAVAILABLE');
    expect(time).toBeLessThan(500 + 400 + 1000);
    expect(await locks.withLock(key, () => 'granted', { waitTime: '10s' })).toBe('granted');
  });

  it('waits out a long script', async () => {
    const busy = await stopAfterTest(startRedis({ args: ['--lua-time-limit', '20'] }));
    const { locks } = await startConnected({ redis: busy.url, storeTimeout: 400 });
    busy
      .client()
      .eval('while true do end', 0)
      .catch(() => {});
    await until(() =>
      busy.admin.get('key').then(
        () => false,
        () => true,
      ),
    );
    expect((await failure(locks.tryAcquire('key'))).message).toContain('BUSY');
    const waiting = track(locks.acquire('key'));
    await busy.admin.script('KILL');
    expect((await waiting).held).toBe(true);
  });
});
