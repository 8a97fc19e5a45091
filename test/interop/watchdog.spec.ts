import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from '@jest/globals';
import { describeOnEachTopology, LONG_LEASE, type Mode, WATCHDOG_TIMEOUT } from './support/world.js';

const MODES: Mode[] = ['exclusive', 'fair', 'read', 'write'];
const rivalOf = (mode: Mode) => (mode === 'read' ? 'write' : mode);
const outlastTheLease = () => sleep(2 * WATCHDOG_TIMEOUT);

describeOnEachTopology('Watchdogs beside Redisson', (world) => {
  /** Runs the modes side by side, each on its own key, so that they share one wait. */
  async function expectInEveryMode(outcome: object, scenario: (mode: Mode, key: string) => Promise<object>) {
    const outcomes = MODES.map(async (mode) => ({ mode, ...(await scenario(mode, world.newKey())) }));
    expect(await Promise.all(outcomes)).toEqual(MODES.map((mode) => ({ mode, ...outcome })));
  }

  it('ours keeps a waiting Redisson out past the lease', () =>
    expectInEveryMode({ rivalGotIn: false, held: true }, async (mode, key) => {
      const ours = await world.locks.acquire(key, { mode });
      const rivalGotIn = await world.java.lock(rivalOf(mode), key).tryLock(2 * WATCHDOG_TIMEOUT);
      const { held } = ours;
      await ours.release();
      return { rivalGotIn, held };
    }));

  it("Redisson's keeps our waiter out past the lease", () =>
    expectInEveryMode({ ours: null, holdCount: 1 }, async (mode, key) => {
      const theirs = world.java.lock(mode, key);
      await theirs.lock();
      const ours = await world.locks.tryAcquire(key, { mode: rivalOf(mode), waitTime: 2 * WATCHDOG_TIMEOUT });
      const holdCount = await theirs.holdCount();
      await theirs.unlock();
      return { ours, holdCount };
    }));

  it("each keeps its own reader alive through the other reader's release", async () => {
    async function readTogether(key: string) {
      const ours = await world.locks.acquire(key, { mode: 'read' });
      const theirs = world.java.lock('read', key);
      await theirs.lock();
      await outlastTheLease();
      return { key, ours, theirs };
    }
    const [weStay, theyStay] = await Promise.all([
      readTogether(world.newKey()),
      readTogether(world.newKey()),
    ]);

    await weStay.theirs.unlock();
    expect(await world.javaCanTake('write', weStay.key)).toBe(false);
    await weStay.ours.release();

    await theyStay.ours.release();
    expect(await world.weCanTake('write', theyStay.key)).toBe(false);
    await theyStay.theirs.unlock();
  });

  it("ours does not cut the long lease of Redisson's reader", async () => {
    const theirs = await world.javaHold('read');
    await world.locks.withLock(world.key, () => sleep(WATCHDOG_TIMEOUT).then(expectLongLease), {
      mode: 'read',
    });
    await expectLongLease();
    await theirs.unlock();

    async function expectLongLease() {
      expect(await world.redis.pttl(world.key)).toBeGreaterThan(LONG_LEASE / 2);
    }
  });
});
