import { sleep, uniqueKey } from '../support/async.js';
import type { StartPair } from './backends.js';

export function describeOperations(start: StartPair, { mode, hold, rival }) {
  it('shows a held lock to any process', async () => {
    const [a, b] = await start();
    const key = uniqueKey();
    const { owner } = await a.acquire(key, hold);
    expect(await b.inspect(key)).toEqual({
      key,
      mode,
      ttl: expect.any(Number),
      holders: [{ owner, count: 1 }],
    });
  });

  it.each(['this', 'another'])('forces a release, which lets in a waiter in %s process', async (where) => {
    const [a, b] = await start();
    const key = uniqueKey();
    await a.acquire(key, { ...hold, leaseTime: '10m' });
    const waiter = (where === 'this' ? a : b).withLock(key, () => 'in', { ...rival, waitTime: Infinity });
    await sleep(20);
    expect(await b.forceRelease(key)).toBe(true);
    expect(await waiter).toBe('in');
    expect(await b.forceRelease(key)).toBe(false);
  });

  it.each(['every holder', 'one owner'])(
    'says true to one of four that force out %s at once',
    async (whom) => {
      const [a, b] = await start();
      const key = uniqueKey();
      const { owner } = await a.acquire(key, hold);
      const options = whom === 'one owner' ? { owner } : undefined;
      const answers = await Promise.all([a, a, b, b].map((locks) => locks.forceRelease(key, options)));
      expect(answers.sort()).toEqual([false, false, false, true]);
    },
  );

  it('keeps a grant that shows an earlier holder in the same process its loss', async () => {
    const [a, b] = await start();
    const key = uniqueKey();
    const forced = await a.acquire(key, hold);
    await b.forceRelease(key);
    const next = await a.acquire(key, rival);
    await sleep(20);
    expect(await b.tryAcquire(key, rival)).toBeNull();
    expect(next.held).toBe(true);
    if (rival.mode !== 'semaphore') expect(forced.held).toBe(false);
  });
}
