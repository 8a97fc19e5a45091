import { jest } from '@jest/globals';
import { failure, uniqueKey } from '../support/async.js';
import type { StartPair } from './backends.js';

const fair = { mode: 'fair' } as const;

export function describeFairLock(start: StartPair) {
  it('serves waiters in the order in which they came, across processes', async () => {
    const pair = await start();
    const [key, served, waiters] = [uniqueKey(), [] as number[], [] as Promise<unknown>[]];
    const lock = await pair[0].acquire(key, fair);
    const processes = [1, 0, 0, 1, 1, 1, 0, 1, 0, 0];
    for (const [place, process] of processes.entries()) {
      waiters.push(pair[process]!.withLock(key, () => served.push(place), fair));
      // Behind the waiter on its connection, so the waiter has its place once this answers.
      await pair[process]!.inspect(key);
    }
    await lock.release();
    await Promise.all(waiters);
    expect(served).toEqual([...processes.keys()]);
  });

  it('lets no newcomer past a waiter', async () => {
    const [a, b] = await start();
    const key = uniqueKey();
    const lock = await a.acquire(key, fair);
    const waiter = b.acquire(key, fair);
    await b.inspect(key);
    await lock.release();
    expect(await a.tryAcquire(key, fair)).toBeNull();
    expect((await waiter).held).toBe(true);
  });

  it('keeps the place of a waiter when the wall clock of another process is an hour fast', async () => {
    const [a, b] = await start();
    const key = uniqueKey();
    const lock = await a.acquire(key, fair);
    const waiter = b.acquire(key, fair);
    await b.inspect(key);
    const clock = jest.spyOn(Date, 'now').mockReturnValue(Date.now() + 3_600_000);
    const overtake = () => lock.release().then(() => a.tryAcquire(key, fair));
    expect(await overtake().finally(() => clock.mockRestore())).toBeNull();
    expect((await waiter).held).toBe(true);
  });

  it('gives up the place of a waiter that timed out or was cancelled', async () => {
    const [a, b] = await start();
    const key = uniqueKey();
    const lock = await a.acquire(key, fair);
    const quitters = [{ waitTime: 50 }, { signal: AbortSignal.timeout(50) }].map((options) =>
      failure(b.acquire(key, { ...fair, ...options })),
    );
    await Promise.all(quitters);
    await b.inspect(key);
    await lock.release();
    // Well under the time after which a place that was left behind would be dropped.
    expect(await a.tryAcquire(key, { ...fair, waitTime: '4s' })).not.toBeNull();
  });
}
