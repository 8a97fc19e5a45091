import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from '@jest/globals';
import { LockLostError } from '../../lib/index.js';
import { until } from '../../tooling/redis/index.js';
import { describeOnEachTopology, LONG_LEASE, type Mode, promptly } from './support/world.js';

const SOLE_MODES: Mode[] = ['exclusive', 'fair', 'write'];
const times = (count: number, start: () => Promise<void>) => Array.from({ length: count }, start);

describeOnEachTopology('Exclusion shared with Redisson', (world) => {
  it.each(SOLE_MODES)('keeps Redisson out of our %s lock until we release it', async (mode) => {
    const ours = await world.ourHold(mode);
    expect(await world.java.lock(mode, world.key).isLocked()).toBe(true);
    expect(await world.javaCanTake(mode)).toBe(false);

    await ours.release();
    expect(await world.javaCanTake(mode)).toBe(true);
  });

  it.each(SOLE_MODES)("keeps us out of Redisson's %s lock until it releases it", async (mode) => {
    const theirs = await world.javaHold(mode);
    expect(await world.weCanTake(mode)).toBe(false);

    await theirs.unlock();
    expect(await world.weCanTake(mode)).toBe(true);
  });

  it.each<[Mode, Mode]>([
    ['read', 'exclusive'],
    ['write', 'exclusive'],
    ['fair', 'exclusive'],
    ['exclusive', 'fair'],
    ['exclusive', 'read'],
    ['exclusive', 'write'],
  ])("refuses our %s lock on top of Redisson's %s lock", async (ourMode, javaMode) => {
    const theirs = await world.javaHold(javaMode);
    expect(await world.weCanTake(ourMode)).toBe(false);
    await theirs.unlock();
  });

  it.each(SOLE_MODES)('loses no update when both sides compete for one %s lock', async (mode) => {
    const [callersPerSide, rounds] = [3, 15];
    let counter = 0;
    const update = async () => {
      const before = counter;
      await sleep(1);
      counter = before + 1;
    };

    await Promise.all([
      ...times(callersPerSide, async () => {
        for (let round = 0; round < rounds; round++) await world.locks.withLock(world.key, update, { mode });
      }),
      ...times(callersPerSide, async () => {
        const lock = world.java.lock(mode, world.key);
        for (let round = 0; round < rounds; round++) {
          await lock.lock();
          await update();
          await lock.unlock();
        }
      }),
    ]);

    expect(counter).toBe(2 * callersPerSide * rounds);
    expect(await world.redis.exists(world.key)).toBe(0);
  });

  it('does not let Redisson unlock what we hold', async () => {
    const ours = await world.ourHold('exclusive');
    await expect(world.java.lock('exclusive', world.key).unlock()).rejects.toThrow(
      'IllegalMonitorStateException',
    );
    expect(await world.redis.hgetall(world.key)).toEqual({ [ours.owner]: '1' });
    await ours.release();
  });

  it.each(SOLE_MODES)("leaves Redisson's %s lock alone when we release after our lease", async (mode) => {
    const ours = await world.locks.acquire(world.key, { mode, leaseTime: 300 });
    const theirs = await promptly(world.javaHold(mode));

    await expect(ours.release()).rejects.toBeInstanceOf(LockLostError);
    expect(await theirs.holdCount()).toBe(1);
    await theirs.unlock();
  });

  it('tells our holder when Redisson forces the lock open', async () => {
    const ours = await world.locks.acquire(world.key);
    expect(await world.java.lock('exclusive', world.key).forceUnlock()).toBe(true);

    await until(() => ours.signal.aborted);
    expect(ours.signal.reason).toBeInstanceOf(LockLostError);
    await expect(ours.release()).rejects.toBeInstanceOf(LockLostError);
  });

  it.each(SOLE_MODES)("forces Redisson's %s lock open and wakes its waiter", async (mode) => {
    const holder = await world.javaHold(mode);
    const waiter = world.java.lock(mode, world.key);
    const waiting = waiter.lock(LONG_LEASE);
    await world.untilAsleep(mode);

    expect(await world.locks.forceRelease(world.key)).toBe(true);
    await promptly(waiting);
    expect(await holder.holdCount()).toBe(0);
    await waiter.unlock();
  });
});
