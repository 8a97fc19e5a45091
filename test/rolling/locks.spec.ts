// Replicas of each release and of today's code share their locks.
import { CONFLICTS, acquireAtOnce, grantedTo, listed } from '../endpoints/support.js';
import { wakes } from '../endpoints/waking.js';
import { uniqueKey } from '../support/async.js';
import { times } from '../support/faults.js';
import { describeDeploy } from './support/releases.js';

// The names of a lock's other keys and channels depend on its braces.
const SHAPES = ['plain', '{tag}', 'a{b', 'a}b', 'a{}b'];

describeDeploy(({ start, servers }) => {
  describe.each(CONFLICTS)('in mode $mode', (conflict) => {
    const { hold, rival } = conflict;

    it('the first excludes the second until it releases', async () => {
      const [first, second] = await start();
      const keys = SHAPES.map(uniqueKey);
      const held = await acquireAtOnce(first, keys, hold);
      expect(await grantedTo(second, keys, rival)).toEqual([]);
      await Promise.all(held.map((lock) => lock.release()));
      expect(await grantedTo(second, keys, rival)).toEqual(keys);
    });

    it('the first wakes the second', async () => {
      const pair = await start();
      const woken = await Promise.all(SHAPES.map((shape) => wakes(servers(), pair, conflict, shape)));
      expect(woken).toEqual(SHAPES.map(() => true));
    });

    it('the second inspects, lists and forces a lock of the first', async () => {
      const [first, second] = await start();
      const { key, owner } = await first.acquire(uniqueKey(), hold);
      const mode = hold.mode ?? 'exclusive';
      expect(await second.inspect(key)).toMatchObject({ mode, holders: [{ owner, count: 1 }] });
      expect(await listed(second, key)).toEqual([key]);
      expect(await second.forceRelease(key)).toBe(true);
      expect(await first.inspect(key)).toBeNull();
    });
  });

  it.each(['exclusive', 'fair', 'write'] as const)('%s tokens rise across both', async (mode) => {
    const pair = await start({ fencing: true });
    for (const key of SHAPES.map(uniqueKey)) {
      const tokens: number[] = [];
      const record = (turn: number) =>
        pair[turn % 2]!.withLock(key, (lock) => tokens.push(lock.fencingToken!), { mode });
      for (let turn = 0; turn < 4; turn++) await record(turn);
      await Promise.all(times(20, record));
      expect(tokens.filter(Number.isSafeInteger)).toHaveLength(24);
      expect(tokens).toEqual([...new Set(tokens)].sort((x, y) => x - y));
    }
  });

  it('both draw tokens from one counter, which the clock alone would hide', async () => {
    const [first, second] = await start({ fencing: true });
    const ahead = (Date.now() + 3_600_000) * 1000;
    for (const key of SHAPES.map(uniqueKey)) {
      await first.withLock(key, () => {});
      for (const { admin } of servers()) {
        for (const counter of await admin.keys(`redisson_lock_token:*${key}*`))
          await admin.set(counter, ahead);
      }
      expect(await second.withLock(key, (lock) => lock.fencingToken)).toBeGreaterThan(ahead);
    }
  });

  it('readers share a key, and the last to leave frees it', async () => {
    const [first, second] = await start();
    for (const key of SHAPES.map(uniqueKey)) {
      const read = { mode: 'read', waitTime: 0 } as const;
      const [early, late] = [await first.acquire(key, read), await second.acquire(key, read)];
      await late.release();
      expect(await second.tryAcquire(key, { mode: 'write' })).toBeNull();
      await early.release();
      expect(await second.inspect(key)).toBeNull();
    }
  });

  it('permits are counted across both', async () => {
    const pair = await start();
    const key = uniqueKey();
    const tries = times(10, (turn) => pair[turn % 2]!.tryAcquire(key, { mode: 'semaphore', permits: 7 }));
    expect((await Promise.all(tries)).filter(Boolean)).toHaveLength(7);
  });

  it('fair waiters of both stand in one queue', async () => {
    const pair = await start();
    const [key, served, waiters] = [uniqueKey(), [] as number[], [] as Promise<unknown>[]];
    const lock = await pair[0].acquire(key, { mode: 'fair' });
    for (const [place, replica] of [1, 0, 0, 1, 1, 0].entries()) {
      waiters.push(pair[replica]!.withLock(key, () => served.push(place), { mode: 'fair' }));
      // Behind the waiter on its connection, so the waiter has its place once this answers.
      await pair[replica]!.inspect(key);
    }
    await lock.release();
    await Promise.all(waiters);
    expect(served).toEqual([0, 1, 2, 3, 4, 5]);
  });
});
