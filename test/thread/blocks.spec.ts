// What `maxBlockTime` means, on Redis and in the test kit.
import { jest } from '@jest/globals';
import { startRedis } from '../../tooling/redis/index.js';
import { inMemory, MODES, onRedis, ttlOf } from '../contract/backends.js';
import { failure, uniqueKey } from '../support/async.js';
import { block as standStill, COVERED, LEASE, PAST_THE_LEASE } from './support.js';

/** To the store in memory, a clock that jumps is a block, and it takes no time. */
function jump(time: number) {
  const earlier = jest.isMockFunction(performance.now) && (performance.now as any).getMockImplementation();
  const now = earlier || performance.now.bind(performance);
  jest.spyOn(performance, 'now').mockImplementation(() => now() + time);
}
afterAll(() => void jest.restoreAllMocks());

describe.each([
  ['on Redis', () => onRedis(startRedis), standStill],
  ['in memory', inMemory, jump],
])('%s', (_, backend, block) => {
  const start = backend();

  it('keeps the very first lock through a block from the first line of its work', async () => {
    const [a, b] = await start();
    const key = uniqueKey();
    const work = async (lock) => {
      block(2 * LEASE);
      expect([lock.held, lock.signal.aborted]).toEqual([true, false]);
      expect(await b.tryAcquire(key)).toBeNull();
      expect(await ttlOf(b, key)).toBeLessThanOrEqual(LEASE);
    };
    await a.withLock(key, work, { ...COVERED, waitTime: 0 });
    expect(await b.inspect(key)).toBeNull();
  });

  it('keeps every kind of lock that asks for it, as it is, and no other', async () => {
    const [a, b] = await start(COVERED);
    const modes = await Promise.all(MODES.map(({ hold }) => a.acquire(uniqueKey(), hold)));
    const nested = await Promise.all(
      modes.map((lock, at) => lock.run(() => a.acquire(lock.key, MODES[at]!.hold))),
    );
    const downgraded = await a.acquire(uniqueKey(), { mode: 'write' });
    const read = await downgraded.run(() => a.acquire(downgraded.key, { mode: 'read' }));
    await downgraded.release();
    const previous = await a.acquire(uniqueKey(), { maxBlockTime: 0 });
    const [handedOver] = await Promise.all([a.acquire(previous.key), previous.release()]);
    const kept = [
      ...nested,
      read,
      handedOver,
      await a.acquire(uniqueKey(), { mode: 'semaphore', permits: 5, weight: 3 }),
      await a.acquire([uniqueKey('ключ "🔑"'), uniqueKey('long'.repeat(200))]),
      await a.resume(await (await b.acquire(uniqueKey())).detach('1m')),
    ];
    const others = [
      await a.acquire(uniqueKey(), { maxBlockTime: 0 }),
      await a.acquire(uniqueKey(), { leaseTime: LEASE }),
      await a.acquire(uniqueKey(), { maxHoldTime: LEASE + 150 }),
    ];
    const stored = (locks) =>
      Promise.all(
        locks
          .flatMap(({ keys }) => keys)
          .map((key) => b.inspect(key).then((info) => info && { ...info, ttl: 0 })),
      );
    const before = await stored(kept);

    block(PAST_THE_LEASE + 150);
    expect(kept.filter((lock) => !lock.held)).toEqual([]);
    expect(others.map((lock) => lock.signal.reason?.reason)).toEqual([
      'not-renewed',
      'expired',
      'max-hold-time',
    ]);
    expect(await stored(kept)).toEqual(before);
    expect(await stored(others)).toEqual([null, null, null]);
  });

  it('covers a lock while any open level or its scope asks for it', async () => {
    const [a] = await start({ watchdogTimeout: LEASE });
    const nest = async (outerOptions, innerOptions) => {
      const outer = await a.acquire(uniqueKey(), outerOptions);
      return { outer, inner: await outer.run(() => a.acquire(outer.key, innerOptions)) };
    };
    await a.scope(async (scope) => {
      const key = uniqueKey();
      await a.withLock(key, () => {});
      await a.withLock(key, () => {}, COVERED);
      block(PAST_THE_LEASE);
      scope.assertHeld();
    });
    const nests = [
      await nest({}, COVERED),
      await nest(COVERED, { maxBlockTime: 0 }),
      await nest({ leaseTime: LEASE }, COVERED),
      await nest({}, COVERED),
    ];
    await nests[3]!.inner.release();
    block(PAST_THE_LEASE);
    expect(nests.map(({ outer }) => outer.held)).toEqual([true, true, true, false]);
  });

  it('counts each block anew, and loses the lock in one that is too long', async () => {
    const [a, b] = await start();
    const key = uniqueKey();
    const work = async (lock) => {
      for (const _ of [1, 2]) {
        block(LEASE);
        await new Promise((resolve) => setTimeout(resolve, LEASE / 3));
        expect(lock.held).toBe(true);
      }
      block(2 * LEASE + 100);
      expect([lock.held, await b.inspect(key)]).toEqual([false, null]);
    };
    const error = await failure(a.withLock(key, work, { ...COVERED, maxBlockTime: PAST_THE_LEASE }));
    expect(error).toMatchObject({ code: 'LOCK_LOST', reason: 'not-renewed' });
  });

  it('does not renew what was released, left to holdAtLeast or detached', async () => {
    const [a, b] = await start(COVERED);
    const [open, late] = [await a.acquire(uniqueKey()), await a.acquire(uniqueKey())];
    const [left, detached] = [uniqueKey(), uniqueKey()];
    await a.withLock(left, () => {}, { holdAtLeast: LEASE });
    await (await a.acquire(detached)).detach(LEASE);
    const releasing = late.release();
    block(PAST_THE_LEASE);
    const found = await Promise.all([left, detached].map((key) => b.inspect(key)));
    await releasing;
    expect([open.held, ...found]).toEqual([true, null, null]);
  });

  it('refuses a maxBlockTime that is no duration, or goes with a leaseTime', async () => {
    const [a] = await start();
    await expect(a.acquire('k', { maxBlockTime: 'long' })).rejects.toThrow(/maxBlockTime must be/);
    await expect(a.acquire('k', { maxBlockTime: '1m', leaseTime: '5s' })).rejects.toThrow(/never renewed/);
  });
});
