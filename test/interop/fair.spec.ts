import { expect, it } from '@jest/globals';
import { LockBusyError } from '../../lib/index.js';
import { until } from '../../tooling/redis/index.js';
import { fairDeadlines, fairQueue } from './support/names.js';
import { describeOnEachTopology, LONG_LEASE, promptly } from './support/world.js';

type Side = 'ours' | 'java';

describeOnEachTopology('A fair lock shared with Redisson', (world) => {
  const queueLength = () => world.redis.llen(fairQueue(world.key));

  /** Resolves, once the lock is granted, to the function that releases it. */
  async function take(side: Side, java = world.java) {
    if (side === 'ours') {
      const lock = await world.ourHold('fair');
      return () => lock.release();
    }
    const lock = java.lock('fair', world.key);
    await lock.lock(LONG_LEASE);
    return lock.unlock;
  }

  /** Queues the waiters one by one behind the holder, and returns their places in the order of the grants. */
  async function orderOfGrants(holder: Side, waiters: Side[], java = world.java) {
    const releaseHolder = await take(holder, java);
    const order: number[] = [];
    const served: Promise<void>[] = [];
    for (const [place, side] of waiters.entries()) {
      served.push(
        take(side, java).then((release) => {
          order.push(place);
          return release();
        }),
      );
      await until(async () => (await queueLength()) === place + 1);
    }
    await releaseHolder();
    await Promise.all(served);
    return order;
  }

  it.each<[Side, Side[]]>([
    ['ours', ['java', 'ours']],
    ['ours', ['ours', 'java']],
    ['java', ['java', 'ours']],
    ['java', ['ours', 'java']],
    ['java', ['ours', 'ours', 'java', 'java']],
  ])('behind a holder of %s, serves %j in order', async (holder, waiters) => {
    expect(await orderOfGrants(holder, waiters)).toEqual([...waiters.keys()]);
  });

  // Each grant to Redisson takes its fairLockWaitTimeout, five minutes by default, off every deadline in the queue.
  const alternating: Side[] = ['java', 'ours', 'java', 'ours', 'java', 'ours'];

  it('serves an alternating queue in order, given a short fairLockWaitTimeout', async () => {
    const java = await world.startRedisson({ fairLockWaitTimeout: 500 });
    expect(await orderOfGrants('java', alternating, java)).toEqual([...alternating.keys()]);
  });

  it("serves an alternating queue in order with Redisson's defaults, and leaves nothing behind", async () => {
    expect(await orderOfGrants('ours', alternating)).toEqual([...alternating.keys()]);
    expect(await world.redis.exists(world.key, fairQueue(world.key), fairDeadlines(world.key))).toBe(0);
  });

  it("does not let our newcomer pass Redisson's waiter", async () => {
    const releaseHolder = await take('ours');
    const waiting = take('java');
    await world.untilAsleep('fair');

    await releaseHolder();
    expect(await world.weCanTake('fair')).toBe(false);
    await (
      await promptly(waiting)
    )();
  });

  it("does not let Redisson's newcomer pass our waiter", async () => {
    const releaseHolder = await take('java');
    const waiting = take('ours');
    await world.untilAsleep('fair');

    await releaseHolder();
    expect(await world.javaCanTake('fair')).toBe(false);
    await (
      await promptly(waiting)
    )();
  });

  it("lets Redisson's waiter move up when ours gives up", async () => {
    const releaseHolder = await take('java');
    const quitter = world.locks.acquire(world.key, { mode: 'fair', waitTime: 1_500 }).catch((error) => error);
    await until(async () => (await queueLength()) === 1);
    const waiting = take('java');
    await until(async () => (await queueLength()) === 2);

    expect(await quitter).toBeInstanceOf(LockBusyError);
    await until(async () => (await queueLength()) === 1);
    await releaseHolder();
    await (
      await promptly(waiting)
    )();
  });

  it("lets our waiter move up when Redisson's gives up", async () => {
    const releaseHolder = await take('ours');
    const quitter = world.java.lock('fair', world.key).tryLock(1_500);
    await until(async () => (await queueLength()) === 1);
    const waiting = take('ours');

    expect(await quitter).toBe(false);
    await releaseHolder();
    await (
      await promptly(waiting)
    )();
  });
});
