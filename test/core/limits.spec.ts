import { jest } from '@jest/globals';
import { LockTestKit } from '../../lib/addons/testing/index.js';
import { currentLock, type LockService } from '../../lib/index.js';
import { HeldLock } from '../../lib/lock/held-lock.js';
import { ScopeRun } from '../../lib/lock/scopes/scope.js';
import { Lease } from '../../lib/watchdog/lease.js';
import { startRedis } from '../../tooling/redis/index.js';
import { startMember } from '../failover/support.js';
import { closeAfterTest, startLocks } from '../support/apps.js';
import { failure } from '../support/async.js';
import { stopAfterTest } from '../support/faults.js';
import { useRedisApps } from '../support/nest.js';

const world = useRedisApps();
const LONG = { watchdogTimeout: '10h' };
const startKit = () => closeAfterTest(new LockTestKit(LONG));
const block = (time: number) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, time);

/** How often `work` calls the method or getter. A spy would keep every call's arguments. */
async function count(prototype: object, name: string, work: () => unknown) {
  const original = Object.getOwnPropertyDescriptor(prototype, name)!;
  const kind = original.get ? 'get' : 'value';
  let calls = 0;
  function counted(this: unknown, ...args: unknown[]) {
    calls++;
    return original[kind].apply(this, args);
  }
  Object.defineProperty(prototype, name, { ...original, [kind]: counted });
  try {
    await work();
  } finally {
    Object.defineProperty(prototype, name, original);
  }
  return calls;
}

function nest(locks: LockService, depth: number, innermost: () => unknown = () => {}): Promise<unknown> {
  return locks.withLock(`key:${depth}`, () => (depth > 1 ? nest(locks, depth - 1, innermost) : innermost()));
}

describe('nested locks', () => {
  test.each([1000, 10_000])(
    'on %d distinct keys each look at few of the locks around them',
    async (depth) => {
      const { locks } = startKit();
      expect(await count(HeldLock.prototype, 'entryOf', () => nest(locks, depth))).toBeLessThan(100 * depth);
    },
  );

  test('in as many scopes each look at few of the scopes around them', async () => {
    const { locks } = startKit();
    const scoped = (depth: number) =>
      locks.scope(() => locks.withLock(`key:${depth}`, () => depth > 1 && scoped(depth - 1)));
    expect(await count(ScopeRun.prototype, 'nearestRunning', () => scoped(1000))).toBeLessThan(40 * 1000);
  });

  test('re-enter a key at any depth, and compete for one that was released on the way', async () => {
    const locks = await startLocks({ redis: world.redis.url, waitTime: 0 });
    const rival = await world.rival();
    const depthOf = (key: string) => locks.withLock(key, () => world.depth(key));
    await nest(locks, 150, async () => {
      for (let at = 1; at <= 150; at++) expect(await depthOf(`key:${at}`)).toBe(2);
      await currentLock('key:100').release();
      await rival.acquire('key:100');
      expect(await failure(depthOf('key:100'))).toMatchObject({ code: 'LOCK_BUSY' });
      expect([await depthOf('key:99'), await depthOf('key:101')]).toEqual([2, 2]);
    });
  });
});

describe('scope.assertHeld()', () => {
  const takeMany = async (locks: LockService, keys: number) => {
    for (let at = 0; at < keys; at++) await locks.withLock(`key:${at}`, () => {});
  };

  test.each([
    ['the test kit', async () => startKit().locks],
    ['Redis', () => startLocks({ redis: world.redis.url, ...LONG })],
  ])('reads no hold for each call, nor does scope.signal, on %s', async (_, start) => {
    const locks = await start();
    await locks.scope(async (scope) => {
      for (let at = 0; at < 300; at++) {
        await locks.withLock(`key:${at}`, () => {});
        expect(await count(Lease.prototype, 'leased', () => (scope.assertHeld(), scope.signal))).toBe(0);
      }
    });
  });

  test('reads them once when time has passed, and then no more', async () => {
    const { locks } = startKit();
    await locks.scope(async (scope) => {
      await takeMany(locks, 100);
      const later = jest.spyOn(performance, 'now').mockReturnValue(performance.now() + 3_600_000);
      try {
        expect(await count(Lease.prototype, 'leased', scope.assertHeld)).toBeGreaterThanOrEqual(100);
        expect(await count(Lease.prototype, 'leased', scope.assertHeld)).toBe(0);
      } finally {
        later.mockRestore();
      }
    });
  });

  test.each(['taken', 'entered', 'taken by another service'])(
    'finds the one short lease that was %s, before any timer has fired',
    async (how) => {
      const locks = await startLocks({ redis: world.redis.url, ...LONG });
      const taker = how === 'taken by another service' ? startKit().locks : locks;
      const outside = how === 'entered' && (await locks.acquire('short', { leaseTime: 2000 }));
      let thrown: unknown;
      const scoped = locks.scope(async (scope) => {
        await takeMany(locks, 20);
        await (outside ? outside.run(() => {}) : taker.withLock('short', () => {}, { leaseTime: 2000 }));
        scope.assertHeld();
        block(2000);
        thrown = await failure((async () => scope.assertHeld())());
      });
      await failure(scoped);
      expect(thrown).toMatchObject({ reason: 'expired', key: 'short' });
    },
  );

  test('finds a lapse of the membership, though the leases last', async () => {
    const server = await stopAfterTest(startRedis());
    const { locks } = await startMember(server.url, [server], { safeFailover: 1500, ...LONG });
    let thrown: unknown;
    const scoped = locks.scope(async (scope) => {
      await takeMany(locks, 3);
      block(2000);
      thrown = await failure((async () => scope.assertHeld())());
    });
    await failure(scoped);
    expect(thrown).toMatchObject({ reason: 'not-renewed' });
  });

  test('finds what the renewal thread has found during a block', async () => {
    const kit = closeAfterTest(new LockTestKit({ ...LONG, maxBlockTime: '20h' }));
    let thrown: unknown;
    const scoped = kit.locks.scope(async (scope) => {
      await takeMany(kit.locks, 3);
      kit['store'].clear('key:1');
      const later = jest.spyOn(performance, 'now').mockReturnValue(performance.now() + 7 * 3_600_000);
      const checked = failure((async () => scope.assertHeld())());
      later.mockRestore();
      thrown = await checked;
    });
    await failure(scoped);
    expect(thrown).toMatchObject({ reason: 'removed', key: 'key:1' });
  });

  test('finds a key that was taken away', async () => {
    const kit = startKit();
    let thrown: unknown;
    const scoped = kit.locks.scope(async (scope) => {
      await takeMany(kit.locks, 20);
      scope.assertHeld();
      kit.lose('key:7');
      thrown = await failure((async () => scope.assertHeld())());
    });
    await failure(scoped);
    expect(thrown).toMatchObject({ reason: 'removed', key: 'key:7' });
  });
});
