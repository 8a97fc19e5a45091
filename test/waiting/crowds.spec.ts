// What a crowd costs Redis, in commands.
import { LockBusyError, type LockService } from '../../lib/index.js';
import { startRedis } from '../../tooling/redis/index.js';
import { failure, sleep, uniqueKey, until } from '../support/async.js';
import { channelsOf, sharedServer, stopAfterTest, timed, times } from '../support/faults.js';
import { commandsDuring, startNear, untilNothingLeft } from './support.js';

const server = sharedServer();
const FAIR = { mode: 'fair', waitTime: '50s' } as const;

describe('fair waiters', () => {
  async function gather(
    processes: LockService[],
    count: number,
    optionsOf = (_: number) => ({}),
    at = server,
  ) {
    const [key, served] = [uniqueKey(), [] as string[]];
    const [queue, deadlines] = ['queue', 'timeout'].map((name) => `redisson_lock_${name}:{lock:${key}}`);
    const lock = await processes[0]!.acquire(key, FAIR);
    const wait = (index: number) =>
      processes[index % processes.length]!.withLock(key, ({ owner }) => served.push(owner), {
        ...FAIR,
        ...optionsOf(index),
      });
    const done = Promise.all(times(count, wait));
    const untilAllListen = () =>
      until(async () => (await channelsOf(at, key)).length === count, { timeout: 20_000 });
    await untilAllListen();
    const order = (): Promise<string[]> => at.admin.lrange(queue, 0, -1);
    return {
      key,
      queue,
      deadlines,
      served,
      order,
      untilAllListen,
      serve: () => Promise.all([lock.release(), done]),
    };
  }

  it('all get in, in order, at a flat cost', async () => {
    const processes = await Promise.all(times(4, () => startNear(server)));
    async function costOf(count: number) {
      const { key, served, order, deadlines, serve } = await gather(processes, count);
      const earliest = async () => Number((await server.admin.zrange(deadlines, 0, 0, 'WITHSCORES'))[1]);
      // Each waiter asks once more when it has subscribed.
      await sleep(300);
      const [expected, before] = [await order(), await earliest()];
      const { value: idle, time } = await timed(() => commandsDuring(server, () => sleep(1200)));
      await until(async () => (await earliest()) > before, { what: 'a sign of life from everybody' });
      const { all } = await commandsDuring(server, serve);
      expect(served).toEqual(expected);
      await untilNothingLeft(server, key);
      return { waiting: idle.all / count / (time / 1000), grant: all / count };
    }
    const [few, many] = [await costOf(200), await costOf(2000)];
    expect(many.waiting).toBeLessThan(1);
    expect(many.grant).toBeLessThan(few.grant * 1.3);
  });

  it('one that has lost its place joins again, and the others keep theirs', async () => {
    const { queue, deadlines, served, order, serve } = await gather([await startNear(server)], 20);
    await sleep(100);
    const before = await order();
    const dropped = before[10]!;
    await server.admin.multi().lrem(queue, 1, dropped).zrem(deadlines, dropped).exec();
    await until(async () => (await order()).length === 20);
    await serve();
    expect(served).toEqual([...before.filter((owner) => owner !== dropped), dropped]);
  });

  it('keep their order with and without fencing', async () => {
    const { served, order, serve } = await gather([await startNear(server)], 100, (index) => ({
      fencing: index % 3 === 1,
    }));
    const expected = await order();
    await serve();
    expect(served).toEqual(expected);
  });

  it('all listen again after subscribing has failed for a while', async () => {
    const own = await stopAfterTest(startRedis());
    const { serve, untilAllListen } = await gather([await startNear(own)], 20, undefined, own);
    await own.admin.acl('SETUSER', 'default', '-subscribe');
    await own.admin.call('CLIENT', 'KILL', 'TYPE', 'pubsub');
    await until(async () => (await own.admin.acl('LOG')).length > 0);
    await sleep(100);
    await own.admin.acl('SETUSER', 'default', '+subscribe');
    await untilAllListen();
    await serve();
  });
});

describe('a full semaphore', () => {
  async function fill(permits: number, taken = permits) {
    // Check-ins would count as commands.
    const start = () => startNear(server, { safeFailover: false });
    const [holder, key] = [await start(), uniqueKey()];
    const options = { mode: 'semaphore', permits, leaseTime: '2m' } as const;
    const held = await Promise.all(times(taken, () => holder.acquire(key, options)));
    return { holder, key, options, held, other: await start() };
  }

  it('passes a permit to another process at a cost that does not grow with the permits', async () => {
    async function costOf(permits: number) {
      const { key, options, held, other } = await fill(permits);
      const { value, time } = await timed(() =>
        commandsDuring(server, async () => {
          const waiting = times(40, () => other.acquire(key, options));
          for (const [turn, next] of waiting.entries()) await Promise.all([held[turn]!.release(), next]);
        }),
      );
      // A line that has waited for long has every permit looked at, once in a while.
      expect(value.calls.hgetall ?? 0).toBeLessThanOrEqual(time / 250);
      return value.all;
    }
    expect(await costOf(3000)).toBeLessThan(2 * (await costOf(50)));
  });

  it.each([
    ['a waiter', '20s'],
    ['`waitTime: 0`', 0],
  ])('gives %s the one permit among thousands that has expired', async (_, waitTime) => {
    const { holder, key, options, other } = await fill(2000, 1999);
    await holder.acquire(key, { ...options, leaseTime: 300 });
    if (waitTime === 0) await sleep(350);
    const { time } = await timed(() => other.acquire(key, { ...options, waitTime }));
    // Not by the last try, which looks at every permit anyway.
    expect(time).toBeLessThan(20_000);
    expect(await failure(other.acquire(key, { ...options, waitTime: 0 }))).toBeInstanceOf(LockBusyError);
  });
});
