import { LockUsageError } from '../../lib/index.js';
import { failure, sleep, uniqueKey, until } from '../support/async.js';
import type { StartPair } from './backends.js';

const weighing = (weight: number | string, permits = 5) => ({ mode: 'semaphore', permits, weight }) as const;
const loose = (permits: number, weight = 1) => ({ ...weighing(weight, permits), strictPermits: false });

async function expectMisuse(call: Promise<unknown>, text: string) {
  const error = await failure(call);
  expect(error).toBeInstanceOf(LockUsageError);
  expect(error.message).toContain(text);
}

export function describeWeights(start: StartPair, hasProcessQueue: boolean) {
  const itWithProcessQueue = hasProcessQueue ? it : it.skip;

  it('takes all of a weight or none, shows one holder, and returns all', async () => {
    const [a, b] = await start();
    const key = uniqueKey();
    const heavy = await a.acquire(key, weighing('3'));
    await heavy.extend('1m');
    expect(await b.tryAcquire(key, weighing(3))).toBeNull();
    expect((await b.inspect(key))!.holders).toEqual([{ owner: heavy.owner, count: 1 }]);
    const rest = await b.acquire(key, { ...weighing(2), waitTime: 0 });
    expect(await b.tryAcquire(key, weighing(1))).toBeNull();
    await heavy.release();
    await b.withLock(key, () => {}, { ...weighing(3), waitTime: 0 });
    await rest.release();
    expect(await a.inspect(key)).toBeNull();
  });

  it('takes back all of a weight that expired', async () => {
    const [a, b] = await start();
    const key = uniqueKey();
    await a.acquire(key, weighing(1, 40));
    await a.acquire(key, { ...weighing(39, 40), leaseTime: 200 });
    await b.acquire(key, { ...weighing(39, 40), waitTime: '10s' });
    expect((await b.inspect(key))!.holders).toHaveLength(2);
  });

  it('takes the weight of each key of a list, or of none', async () => {
    const [a, b] = await start();
    const keys = ['a', 'b', 'c'].map((end) => `{weights}${end}${uniqueKey()}`);
    const last = await b.acquire(keys[2]!, weighing(2));
    expect(await a.tryAcquire(keys, weighing(4))).toBeNull();
    expect(await a.inspect(keys[0]!)).toBeNull();
    await last.release();
    await a.acquire(keys, weighing(4));
    for (const key of keys) expect(await b.tryAcquire(key, weighing(2))).toBeNull();
  });

  it('re-enters with the same weight or less', async () => {
    const [a, b] = await start();
    const key = uniqueKey();
    const lock = await a.acquire(key, weighing(3));
    const nest = (options) => lock.run(() => a.withLock(key, () => b.tryAcquire(key, weighing(3)), options));
    expect([await nest(weighing(3)), await nest(weighing(1))]).toEqual([null, null]);
    await expectMisuse(nest(weighing(4)), 'weight is 4 here, but only 3');
    expect(await b.tryAcquire(key, weighing(3))).toBeNull();
  });

  it('keeps within its permits while callers of all weights wait', async () => {
    const pair = await start();
    const key = uniqueKey();
    let [inside, most] = [0, 0];
    const call = (turn: number, weight: number) => {
      const work = async () => {
        most = Math.max(most, (inside += weight));
        await sleep(2);
        inside -= weight;
      };
      return pair[turn % 2]!.withLock(key, work, weighing(weight));
    };
    await Promise.all(Array.from({ length: 30 }, (_, turn) => call(turn, 1 + (Math.floor(turn / 4) % 5))));
    expect(most).toBe(5);
    expect(await pair[0].inspect(key)).toBeNull();
  });

  it.each(
    [
      ['its own', 0],
      ['another', 1],
    ].slice(0, hasProcessQueue ? 2 : 1) as [string, number][],
  )('lets a heavy waiter in while light ones of %s process keep coming', async (_, replica) => {
    const pair = await start();
    const key = uniqueKey();
    let [turns, going] = [0, true];
    const loop = async (time: number) => {
      while (going) await pair[0].withLock(key, () => sleep(time).then(() => turns++), weighing(1));
    };
    const loops = [3, 5, 7, 11, 13, 17, 19, 23].map(loop);
    await until(() => turns > 8);
    await pair[replica]!.withLock(key, () => {}, { ...weighing(5), waitTime: '10s' }).finally(
      () => (going = false),
    );
    await Promise.all(loops);
  });

  itWithProcessQueue(
    'keeps room for a heavy waiter from those who wait, but not from one attempt',
    async () => {
      const [a, b] = await start();
      const [key, cancel] = [uniqueKey(), new AbortController()];
      await a.acquire(key, weighing(1));
      const heavy = failure(b.acquire(key, { ...weighing(5), signal: cancel.signal }));
      // Behind the waiter on its connection, so the waiter has its place once this answers.
      await b.inspect(key);
      let entered = false;
      const light = a.withLock(key, () => (entered = true), weighing(1));
      for (const locks of [a, b]) await locks.withLock(key, () => {}, { ...weighing(4), waitTime: 0 });
      expect(entered).toBe(false);
      cancel.abort();
      await Promise.all([heavy, light]);
    },
  );

  it('lets each caller that is not strict go by its own permits', async () => {
    const [a, b] = await start();
    const key = uniqueKey();
    const small = await a.acquire(key, loose(2, 2));
    const large = await b.acquire(key, { ...loose(4, 2), waitTime: 0 });
    expect(await b.tryAcquire(key, loose(4))).toBeNull();
    await small.release();
    expect(await a.tryAcquire(key, loose(2))).toBeNull();
    await large.release();
    expect(await a.tryAcquire(key, loose(2))).not.toBeNull();
  });

  it('keeps no caller behind a waiter with a lower number', async () => {
    const [a, b] = await start();
    const key = uniqueKey();
    const first = await a.acquire(key, loose(3, 3));
    const waiting = a.acquire(key, loose(3, 3));
    await a.inspect(key);
    // Without a deadline, as the last attempt of a wait takes no turn.
    await b.withLock(key, () => {}, { ...loose(4), waitTime: Infinity });
    await first.release();
    await waiting;
  });

  itWithProcessQueue('keeps room for a strict heavy waiter in a pool that was resized', async () => {
    const [a, b] = await start();
    const [key, cancel] = [uniqueKey(), new AbortController()];
    const before = await a.acquire(key, loose(4));
    await a.acquire(key, loose(5));
    await before.release();
    const heavy = failure(b.acquire(key, { ...weighing(5), signal: cancel.signal }));
    await b.inspect(key);
    let entered = false;
    const light = a.withLock(key, () => (entered = true), loose(5));
    for (const locks of [a, b]) await locks.withLock(key, () => {}, { ...loose(5, 4), waitTime: 0 });
    expect(entered).toBe(false);
    cancel.abort();
    await Promise.all([heavy, light]);
  });

  it('lets numbers differ only while no holder is strict', async () => {
    const [a, b] = await start();
    const key = uniqueKey();
    await a.acquire(key, loose(3));
    const strict = await a.acquire(key, weighing(1, 3));
    await expectMisuse(b.acquire(key, loose(4)), 'permits: 3');
    await strict.release();
    const other = await b.acquire(key, loose(4));
    await expectMisuse(a.acquire(key, weighing(1, 3)), 'permits: 4');
    await expectMisuse(a.acquire(key, weighing(1, 4)), 'permits: 3');
    await other.release();
    await a.acquire(key, weighing(1, 3));
    await expectMisuse(b.acquire(key, loose(4)), 'permits: 3');
  });

  it('nests another number in a hold that is not strict, but no strict call', async () => {
    const [a] = await start();
    const key = uniqueKey();
    const lock = await a.acquire(key, loose(2));
    await lock.run(() => a.withLock(key, () => {}, loose(3)));
    await expectMisuse(
      lock.run(() => a.acquire(key, weighing(1, 2))),
      'strictPermits',
    );
  });

  it('hands no permit on to a caller whose own number is used up', async () => {
    const [a, b] = await start();
    const key = uniqueKey();
    const first = await a.acquire(key, loose(1));
    let entered = false;
    const next = a.withLock(key, () => (entered = true), loose(1));
    const [large] = await Promise.all([b.acquire(key, loose(2)), a.inspect(key)]);
    await first.release();
    expect((await a.inspect(key))!.holders).toEqual([{ owner: large.owner, count: 1 }]);
    expect([entered, first.signal.aborted]).toEqual([false, false]);
    await large.release();
    await next;
  });
}
