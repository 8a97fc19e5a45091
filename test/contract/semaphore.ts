import { LockUsageError } from '../../lib/index.js';
import { failure, sleep, uniqueKey } from '../support/async.js';
import type { StartPair } from './backends.js';

const permits = (count: number) => ({ mode: 'semaphore', permits: count }) as const;

export function describeSemaphore(start: StartPair) {
  it('admits as many as it has permits, and no more', async () => {
    const pair = await start();
    const key = uniqueKey();
    const tries = await Promise.all(
      Array.from({ length: 20 }, (_, i) => pair[i % 2]!.tryAcquire(key, permits(14))),
    );
    const holders = tries.filter((lock) => lock !== null);
    expect(holders).toHaveLength(14);
    await Promise.all(holders.map((lock) => lock.release()));
    expect(await pair[0].inspect(key)).toBeNull();
  });

  it('keeps within its permits while many wait', async () => {
    const pair = await start();
    const key = uniqueKey();
    let [inside, most] = [0, 0];
    const work = async () => {
      most = Math.max(most, ++inside);
      await sleep(10);
      inside--;
    };
    await Promise.all(Array.from({ length: 40 }, (_, i) => pair[i % 2]!.withLock(key, work, permits(3))));
    expect(most).toBe(3);
  });

  it('takes back a permit that expired, while another holder keeps the key alive', async () => {
    const [a, b] = await start();
    const key = uniqueKey();
    await a.acquire(key, permits(2));
    const expiring = await a.acquire(key, { ...permits(2), leaseTime: 300 });
    await b.acquire(key, { ...permits(2), waitTime: '10s' });
    expect([expiring.held, (await b.inspect(key))!.holders.length]).toEqual([false, 2]);
  });

  it("refuses permits that differ from the holders', until they have left", async () => {
    const [a, b] = await start();
    const key = uniqueKey();
    const lock = await a.acquire(key, permits(2));
    for (const call of [() => b.acquire(key, permits(3)), () => lock.run(() => a.acquire(key, permits(3)))]) {
      const error = await failure(call());
      expect(error).toBeInstanceOf(LockUsageError);
      expect(error.message).toContain('2');
    }
    await lock.release();
    expect(await b.tryAcquire(key, permits(3))).not.toBeNull();
  });
}
