import { currentLock, LockBusyError, LockUsageError } from '../../lib/index.js';
import { failure, sleep, track, uniqueKey, until } from '../support/async.js';
import type { StartPair } from './backends.js';

export function describeExclusion(start: StartPair, { hold, rival }) {
  it('runs the work under the lock, resolves to its value and leaves the key free', async () => {
    const [a, b] = await start();
    const key = uniqueKey();
    const result = await a.withLock(
      key,
      async (lock) => {
        expect(currentLock()).toBe(lock);
        expect(lock).toMatchObject({ key, keys: [key], held: true });
        expect(lock.owner).toMatch(new RegExp(`^${a.clientId}:\\d+$`));
        expect(await b.tryAcquire(key, rival)).toBeNull();
        return 42;
      },
      hold,
    );
    expect(result).toBe(42);
    expect(await b.inspect(key)).toBeNull();
    expect(() => currentLock()).toThrow(LockUsageError);
  });

  it('releases when the work throws, and passes the error on untouched', async () => {
    const [a] = await start();
    const [key, error] = [uniqueKey(), new Error('no stock')];
    const work = () => {
      throw error;
    };
    expect(await failure(a.withLock(key, work, hold))).toBe(error);
    expect(await a.inspect(key)).toBeNull();
  });

  it('loses no update among many callers in two processes, each an owner of its own', async () => {
    const pair = await start();
    const [key, owners] = [uniqueKey(), new Set()];
    let counter = 0;
    const increment = async (lock) => {
      const seen = counter;
      owners.add(lock.owner);
      await sleep(1);
      counter = seen + 1;
    };
    await Promise.all(Array.from({ length: 60 }, (_, i) => pair[i % 2]!.withLock(key, increment, rival)));
    expect([counter, owners.size]).toEqual([60, 60]);
  });

  it.each(['this', 'another'])('lets a waiter in %s process in on release, and not before', async (where) => {
    const [a, b] = await start();
    const key = uniqueKey();
    const lock = await a.acquire(key, hold);
    const waiter = track((where === 'this' ? a : b).acquire(key, { ...rival, waitTime: Infinity }));
    await sleep(30);
    expect(waiter.settled).toBe(false);
    await lock.release();
    expect((await waiter).held).toBe(true);
  });

  it('is busy only after the whole wait, and says when the holder is in this process', async () => {
    const [a, b] = await start();
    const key = uniqueKey();
    await a.acquire(key, hold);
    const began = performance.now();
    const [here, there] = await Promise.all(
      [a, b].map((s) => failure(s.acquire(key, { ...rival, waitTime: 120 }))),
    );
    expect(performance.now() - began).toBeGreaterThanOrEqual(120);
    expect(there).toBeInstanceOf(LockBusyError);
    expect(there).toMatchObject({ code: 'LOCK_BUSY', key, message: expect.not.stringContaining('lock.run') });
    expect(here.message).toContain('lock.run');
  });

  it('cancels a wait with the reason of its signal, and leaves nothing behind', async () => {
    const [a, b] = await start();
    const [key, controller, reason] = [uniqueKey(), new AbortController(), new Error('gone')];
    const lock = await a.acquire(key, hold);
    const waiters = [b, b, a].map((s) => failure(s.acquire(key, { ...rival, signal: controller.signal })));
    await sleep(20);
    controller.abort(reason);
    expect(await Promise.all(waiters)).toEqual([reason, reason, reason]);
    await lock.release();
    expect(await failure(b.acquire(key, { ...rival, signal: controller.signal }))).toBe(reason);
    await until(() => a.tryAcquire(key, hold), { timeout: 5000 });
  });

  it('undoes a grant that arrives after the caller gave up', async () => {
    const [a, b] = await start();
    const [key, controller] = [uniqueKey(), new AbortController()];
    const cancelled = failure(a.acquire(key, { ...hold, signal: controller.signal }));
    controller.abort();
    expect((await cancelled).name).toBe('AbortError');
    await a.inspect(key);
    expect(await b.tryAcquire(key, { ...rival, waitTime: '10s' })).not.toBeNull();
  });

  it('releases through await using, and a second release does nothing', async () => {
    const [a, b] = await start();
    const key = uniqueKey();
    let first;
    {
      await using lock = await a.acquire(key, hold);
      first = lock;
    }
    const next = await b.acquire(key, { ...rival, waitTime: 0 });
    await first.release();
    expect([first.held, first.signal.aborted]).toEqual([false, false]);
    await expect(first.run(() => {})).rejects.toMatchObject({ code: 'LOCK_LOST', reason: 'released' });
    expect((await b.inspect(key))!.holders).toEqual([{ owner: next.owner, count: 1 }]);
  });

  it.each(['注文:42', 'a b\n"c"\\*?[', '🔒\0%s', 'a{b', 'a{}b', 'a}b', '}{', '{tag}:x'])(
    'takes the key %j as it is',
    async (text) => {
      const [a, b] = await start({ fencing: true });
      const key = uniqueKey(text);
      const lock = await a.acquire(key, hold);
      const waiter = b.withLock(key, () => b.inspect(key), rival);
      expect(await b.tryAcquire(key, rival)).toBeNull();
      await lock.release();
      expect(await waiter).toMatchObject({ key });
    },
  );
}
