import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { LockTestKit } from '../../lib/addons/testing/index.js';
import { LockBusyError, type LockOptions, LockUnavailableError } from '../../lib/index.js';
import { startRedis } from '../../tooling/redis/index.js';
import { inMemory, MODES, onRedis } from '../contract/backends.js';
import { closeAfterTest } from '../support/apps.js';
import { failure, gate, track, uniqueKey, until } from '../support/async.js';
import { startBehindProxy, stopAfterTest, times } from '../support/faults.js';

const outcomesOf = (calls: Promise<unknown>[]) =>
  Promise.all(calls.map((call) => call.then(() => 'ran').catch(({ code }) => code)));

describe.each([
  ['on Redis', () => onRedis(startRedis)],
  ['in the test kit', inMemory],
])('maxWaiters %s', (_, backend) => {
  const start = backend();

  describe.each(MODES)('behind a holder in mode $mode', ({ hold, rival }) => {
    it.each(['this', 'another'])(
      'of %s process, refuses those past it and lets the others in',
      async (where) => {
        const [a, b] = await start();
        const key = uniqueKey();
        const lock = await (where === 'this' ? a : b).acquire(key, hold);
        const call = () => track(a.withLock(key, () => {}, { ...rival, maxWaiters: '2' }));
        const calls = times(5, call);
        await until(() => calls.slice(2).every(({ settled }) => settled));

        const late = call();
        for (let turn = 0; turn < 20; turn++) await null;
        expect(late.settled).toBe(true);
        const error = await failure(late);
        expect(error).toBeInstanceOf(LockBusyError);
        expect(error.message).toContain('maxWaiters: 2');
        expect(await a.tryAcquire(key, { ...rival, waitTime: '1m', maxWaiters: 2 })).toBeNull();

        await lock.release();
        expect(await outcomesOf(calls)).toEqual(['ran', 'ran', ...times(3, () => 'LOCK_BUSY')]);
        await call();
        expect(a.engine.context.queues.waitersFor(key)).toBe(0);
        await until(async () => (await b.inspect(key)) === null);
      },
    );
  });

  it.each<[LockOptions, number]>([
    [{}, 1],
    [{ mode: 'semaphore', permits: 4 }, 4],
    [{ mode: 'read' }, 10],
  ])('does not count the calls of a burst that get a free key with %j', async (options, fit) => {
    const [a] = await start();
    const [key, end] = [uniqueKey(), gate()];
    let inside = 0;
    const work = () => (inside++, end.opened);
    const calls = times(10, () => track(a.withLock(key, work, { ...options, maxWaiters: 2 })));
    const admitted = Math.min(fit + 2, 10);
    await until(() => inside === fit && calls.filter(({ settled }) => settled).length === 10 - admitted);
    end.open();
    expect(await outcomesOf(calls)).toEqual(times(10, (at) => (at < admitted ? 'ran' : 'LOCK_BUSY')));
  });

  it('counts waiters without the option, frees the place of one that gives up, and lets a holder re-enter', async () => {
    const [a] = await start();
    const [key, other, controller] = [uniqueKey('b'), uniqueKey('a'), new AbortController()];
    const lock = await a.acquire(key);
    const first = failure(a.acquire(key, { signal: controller.signal }));
    expect(await failure(a.acquire([other, key], { maxWaiters: 1 }))).toBeInstanceOf(LockBusyError);
    expect(await a.inspect(other)).toBeNull();
    expect(await lock.run(() => a.withLock(key, () => 'nested', { maxWaiters: 1 }))).toBe('nested');
    controller.abort();
    await first;
    const second = a.withLock(key, () => 'ran', { maxWaiters: 1 });
    await lock.release();
    expect(await second).toBe('ran');
  });

  it('of the module refuses calls on any key while that many wait, and takes them again afterwards', async () => {
    const [a] = await start({ maxWaiters: '3' });
    const key = uniqueKey();
    const lock = await a.acquire(key);
    const calls = times(3, () => a.withLock(key, () => {}));
    const error = await failure(a.tryAcquire(uniqueKey()));
    expect(error).toBeInstanceOf(LockUnavailableError);
    expect(error).toMatchObject({
      name: 'LockUnavailableError',
      message: expect.stringMatching(/3 calls.*maxWaiters/),
    });
    await lock.release();
    await Promise.all(calls);
    expect(await a.withLock(key, () => 'ran')).toBe('ran');
  });

  it('of the module leaves a tenth more to the calls of holders, which the waiters wait for', async () => {
    const [a] = await start({ maxWaiters: 20 });
    const key = uniqueKey();
    const lock = await a.acquire(key);
    const calls = times(20, () => a.withLock(key, () => {}));
    expect(await lock.run(() => a.withLock(key, () => 'nested'))).toBe('nested');
    const others = () => outcomesOf(times(3, () => a.withLock(uniqueKey(), () => {})));
    expect(await lock.run(others)).toEqual(['ran', 'ran', 'LOCK_UNAVAILABLE']);
    await lock.release();
    await Promise.all(calls);
  });
});

it.each([0, -1, 1.5, 'many', ''])('refuses maxWaiters: %j', async (maxWaiters) => {
  const message = /maxWaiters must be a whole number of 1 or more, or Infinity/;
  expect(() => new LockTestKit({ maxWaiters })).toThrow(message);
  const { locks } = closeAfterTest(new LockTestKit({ maxWaiters: 'Infinity' }));
  await expect(locks.acquire('key', { maxWaiters })).rejects.toThrow(message);
});

it("never runs work without its lock for the module's limit, even in an outage", async () => {
  const server = await stopAfterTest(startRedis());
  const { locks, proxy } = await startBehindProxy(server, { maxWaiters: 1 });
  const bypassing = () =>
    locks.withLock(uniqueKey(), () => 'ran', { onUnavailable: 'run', outageWaitTime: 0 });
  proxy.refuse();
  expect(await bypassing()).toBe('ran');
  track(locks.acquire(uniqueKey()));
  expect((await failure(bypassing())).message).toContain('maxWaiters');
});

it('refuses those past the limit of a key while its waiters wait for Redis', async () => {
  const server = await stopAfterTest(startRedis());
  const { locks, proxy } = await startBehindProxy(server, { storeTimeout: 500 });
  proxy.refuse();
  const calls = times(4, () => track(locks.withLock('key', () => {}, { maxWaiters: 2 })));
  await until(() => calls.slice(2).every(({ settled }) => settled));
  proxy.restore();
  expect(await outcomesOf(calls)).toEqual(['ran', 'ran', 'LOCK_BUSY', 'LOCK_BUSY']);
  expect(locks.engine.context.queues.waitersFor('key')).toBe(0);
});

async function flood(heap: number, callers: number) {
  const { url } = await stopAfterTest(startRedis());
  const script = fileURLToPath(new URL('flood.js', import.meta.url));
  const args = [`--max-old-space-size=${heap}`, script, url, String(callers)];
  return JSON.parse((await promisify(execFile)(process.execPath, args)).stdout);
}

it('lets 100,000 calls wait by default', async () => {
  expect(await flood(1024, 101_000)).toEqual({ waiting: 100_000, LOCK_UNAVAILABLE: 1000 });
}, 120_000);

it('lets fewer wait in a heap of 256 MB, and outlives more callers than would fit', async () => {
  const { waiting, LOCK_UNAVAILABLE } = await flood(256, 120_000);
  expect(waiting).toBeGreaterThan(30_000);
  expect(waiting + LOCK_UNAVAILABLE).toBe(120_000);
}, 180_000);
