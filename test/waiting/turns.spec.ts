// Who is waited for, and who is not.
import { jest } from '@jest/globals';
import { LockBusyError } from '../../lib/index.js';
import { LockTestKit } from '../../lib/addons/testing/index.js';
import { startCluster, startRedis } from '../../tooling/redis/index.js';
import { failure, sleep, track, uniqueKey, until } from '../support/async.js';
import { describeWithBinary, sharedServer, stopAfterTest, times, untilListening } from '../support/faults.js';
import {
  commandsDuring,
  IN_TURN,
  loop,
  rowOf,
  startFar,
  startNear,
  untilInRow,
  untilNothingLeft,
} from './support.js';

const server = sharedServer();

describe.each(IN_TURN)('in mode $mode', ({ mode, options }) => {
  /** A holder, and another process that is first in the row. */
  async function startWaiting() {
    const [near, key, giveUp] = [await startNear(server), uniqueKey(), new AbortController()];
    const far = await startFar(server, { storeTimeout: 500 });
    const lock = await near.acquire(key, options);
    const waiting = far.locks.withLock(key, () => 'in', { ...options, signal: giveUp.signal });
    waiting.catch(() => {});
    await untilListening(server, key);
    await untilInRow(server, key, mode);
    return { near, far, key, lock, waiting, giveUp };
  }

  it('processes are served in the order in which they came', async () => {
    const [holder, ...others] = await Promise.all(times(4, () => startNear(server)));
    const [key, served, waiting] = [uniqueKey(), [] as number[], [] as Promise<unknown>[]];
    const lock = await holder!.acquire(key, options);
    for (const [place, locks] of others.entries()) {
      waiting.push(locks.withLock(key, () => served.push(place), options));
      await untilInRow(server, key, mode, place + 1);
    }
    await Promise.all([lock.release(), ...waiting]);
    expect(served).toEqual([0, 1, 2]);
    await untilNothingLeft(server, key);
  });

  it.each([
    ['is cut off', 'refuse'],
    ['stands still', 'silence'],
  ])('a waiter that %s is waited for once', async (_, fault) => {
    const { near, far, key, lock, giveUp } = await startWaiting();
    far.proxy[fault]();
    await lock.release();
    const startedAt = performance.now();
    await near.withLock(key, () => {}, { ...options, waitTime: '6s' });
    // Not by the last try, which passes the row.
    expect(performance.now() - startedAt).toBeLessThan(6000);
    expect(await server.admin.exists(rowOf(key, mode))).toBe(0);
    const { calls } = await commandsDuring(server, async () => {
      for (let turn = 0; turn < 20; turn++) await near.withLock(key, () => {}, options);
    });
    expect(calls.subscribe).toBeUndefined();
    giveUp.abort();
    far.proxy.restore();
  });

  it('a waiter that was dropped while it stood still gets in afterwards', async () => {
    const { near, far, key, lock, waiting } = await startWaiting();
    far.proxy.silence();
    await lock.release();
    const looping = loop(near, key, options);
    await looping.untilMore(2);
    far.proxy.restore();
    expect(await waiting.finally(looping.stop)).toBe('in');
  });

  it('a waiter that gives up leaves the row', async () => {
    const { far, key, lock, giveUp } = await startWaiting();
    giveUp.abort();
    await until(async () => !(await server.admin.exists(rowOf(key, mode))), { timeout: 4000 });
    expect(await failure(far.locks.acquire(key, { ...options, waitTime: 150 }))).toBeInstanceOf(
      LockBusyError,
    );
    await lock.release();
    await untilNothingLeft(server, key);
  });

  it('a waiter that gives up while its request is under way leaves the row', async () => {
    const [near, far, key] = [await startNear(server), await startFar(server), uniqueKey()];
    await far.locks.withLock(key, () => {}, options);
    const [lock, giveUp] = [await near.acquire(key, options), new AbortController()];
    far.moveAway(100);
    const waiting = failure(far.locks.acquire(key, { ...options, signal: giveUp.signal }));
    await untilInRow(server, key, mode);
    giveUp.abort();
    await Promise.all([waiting, lock.release()]);
    await untilNothingLeft(server, key);
  });

  it('`waitTime: 0` gets a free key whoever stands in the row', async () => {
    const [locks, key] = [await startNear(server), uniqueKey()];
    await locks.withLock([key, `${key}:2`], () => {}, options);
    await server.admin.set(rowOf(key, mode), '-1 other:2000', 'PX', 8000);
    for (const keys of [key, [key, `${key}:2`]])
      expect(await locks.withLock(keys, () => 'in', { ...options, waitTime: 0 })).toBe('in');
    expect(await server.admin.get(rowOf(key, mode))).toBe('-1 other:2000');
  });

  it('the last try is a fresh one', async () => {
    const [locks, key] = [await startNear(server), uniqueKey()];
    await (await startNear(server)).acquire(key, { ...options, leaseTime: 300 });
    const waiting = locks.withLock(key, () => 'in', { ...options, waitTime: 100 });
    // The request goes out in a microtask. Its "busy" then lies unread until the key is free and the wait is over.
    for (let tick = 0; tick < 20; tick++) await undefined;
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 400);
    expect(await waiting).toBe('in');
  });
});

it('a process seldom stands aside for onlookers', async () => {
  const own = await stopAfterTest(startRedis());
  const [locks, key] = [await startNear(own, { keyPrefix: '' }), uniqueKey()];
  await own.client().psubscribe('*');
  const monitor = await own.client().monitor();
  let [turns, leftFree] = [0, 0];
  const take = async () => {
    while (turns++ < 40) {
      // Too long to be handed on.
      await locks.withLock(key, () => sleep(30));
      // On the same connection, and so behind the next caller's try unless the process stands aside.
      if (!(await locks.inspect(key))) leftFree++;
    }
  };
  await Promise.all(times(3, take)).finally(() => monitor.disconnect());
  expect(leftFree).toBeLessThan(15);
});

it('a permit is not handed on while Redisson may be listening', async () => {
  const [locks, key] = [await startNear(server, { keyPrefix: '' }), uniqueKey()];
  await server.client().subscribe(`redisson_lock__channel:{${key}}`);
  const take = () => locks.withLock(key, () => {}, { mode: 'semaphore', permits: 1 });
  const { calls } = await commandsDuring(server, () => Promise.all(times(600, take)));
  // It learns of the rival at the end of its first run of hand-overs.
  expect(calls.publish).toBeGreaterThan(300);
});

it('a hand-over does not make the next waiter miss the expiry of another permit', async () => {
  jest.useFakeTimers();
  const [kit, options] = [
    new LockTestKit({ shutdownTimeout: 0 }),
    { mode: 'semaphore', permits: 2 } as const,
  ];
  try {
    await kit.replica().acquire('pool', { ...options, leaseTime: 100 });
    const lock = await kit.locks.acquire('pool', options);
    const waiting = times(2, () => track(kit.locks.acquire('pool', options)));
    await jest.advanceTimersByTimeAsync(5);
    await lock.release();
    await jest.advanceTimersByTimeAsync(150);
    expect(waiting.map(({ settled }) => settled)).toEqual([true, true]);
  } finally {
    await Promise.all([kit.close(), jest.advanceTimersByTimeAsync(1000)]);
    jest.useRealTimers();
  }
});

describeWithBinary('on a Cluster', () => {
  const cluster = sharedServer(startCluster);

  it('a contended key has one holder at a time while its slot migrates', async () => {
    const [key, holder] = [uniqueKey(), { inside: 0 }];
    const pair = [await startNear(cluster), await startNear(cluster)];
    const loops = pair.map((locks) => loop(locks, key, {}, { callers: 2, work: 5, holder }));
    const untilBothGetIn = () => Promise.all(loops.map((each) => each.untilMore(2)));
    try {
      await untilBothGetIn();
      await cluster.migrateSlot(`lock:${key}`, {
        during: () => Promise.race(loops.map((each) => each.untilMore(2))),
      });
      await untilBothGetIn();
    } finally {
      await Promise.all(loops.map((each) => each.stop()));
    }
  });

  it('a list is taken and released while its slot migrates', async () => {
    const [locks, rival, tag] = [await startNear(cluster), await startNear(cluster), uniqueKey()];
    const keys = times(10, (index) => `{${tag}}${index}`);
    const during = async () => {
      const lock = await locks.acquire(keys, { waitTime: 0 });
      expect(await rival.tryAcquire(keys[9]!)).toBeNull();
      await lock.release();
    };
    await cluster.migrateSlot(`{${tag}}`, { during });
    await untilNothingLeft(cluster, tag);
  });
});
