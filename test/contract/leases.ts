import { LockLostError } from '../../lib/index.js';
import { aborted, failure, sleep, uniqueKey, until } from '../support/async.js';
import { type StartPair, ttlOf } from './backends.js';

export function describeLeases(start: StartPair, { hold, rival }) {
  it('leases for 30 s by default', async () => {
    const [a] = await start();
    const key = uniqueKey();
    const ttl = await a.withLock(key, () => ttlOf(a, key), { ...hold, leaseTime: -1 });
    expect(ttl).toBeGreaterThan(20_000);
    expect(ttl).toBeLessThanOrEqual(30_000);
  });

  it('renews past the lease, also after a nested call with a short lease has come and gone', async () => {
    const [a, b] = await start({ watchdogTimeout: 1200 });
    const key = uniqueKey();
    const work = async (lock) => {
      await a.withLock(key, () => {}, { ...hold, leaseTime: 200 });
      expect(await b.tryAcquire(key, { ...rival, waitTime: 1500 })).toBeNull();
      expect(lock.held).toBe(true);
    };
    await a.withLock(key, work, hold);
  });

  it('does not renew a leaseTime: the holder hears first, and never touches the next lock', async () => {
    const [a, b] = await start({ watchdogTimeout: 200 });
    const key = uniqueKey();
    let next;
    const work = async (lock) => {
      const { signal } = lock;
      next = await b.acquire(key, { ...rival, leaseTime: '1m' });
      expect(signal.reason).toBeInstanceOf(LockLostError);
      expect(() => lock.assertHeld()).toThrow(LockLostError);
      return 'half done';
    };
    const error = await failure(a.withLock(key, work, { ...hold, leaseTime: 300 }));
    expect(error).toMatchObject({ reason: 'expired', result: 'half done', key });
    expect((await b.inspect(key))!.holders).toEqual([{ owner: next.owner, count: 1 }]);
  });

  it('knows of the loss straight after the process stood still', async () => {
    const [a] = await start();
    const lock = await a.acquire(uniqueKey(), { ...hold, leaseTime: 200 });
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 200);
    expect([lock.held, lock.signal.aborted]).toEqual([false, true]);
  });

  it("lets the work's own error win over a loss", async () => {
    const [a] = await start();
    const [key, error] = [uniqueKey(), new Error('mine')];
    expect(
      await failure(a.withLock(key, () => a.forceRelease(key).then(() => Promise.reject(error)), hold)),
    ).toBe(error);
  });

  it('keeps a 50 s lease through a nested call without one, and a nested 50 s through the watchdog', async () => {
    const [a] = await start();
    for (const [outer, inner] of [
      ['50s', undefined],
      [undefined, '50s'],
    ]) {
      const key = uniqueKey();
      const work = async () => {
        expect(await a.withLock(key, () => ttlOf(a, key), { ...hold, leaseTime: inner })).toBeGreaterThan(
          40_000,
        );
        expect(await ttlOf(a, key)).toBeGreaterThan(40_000);
      };
      await a.withLock(key, work, { ...hold, leaseTime: outer });
    }
  });

  it('renews a leased lock only while a nested call without a lease is open', async () => {
    const [a] = await start({ watchdogTimeout: 1000 });
    const key = uniqueKey();
    const lock = await a.acquire(key, { ...hold, leaseTime: 800 });
    await lock.run(() => a.withLock(key, () => sleep(1300), hold));
    expect(await aborted(lock.signal)).toMatchObject({ reason: 'expired' });
  });

  it('extends, and never shortens', async () => {
    const [a] = await start();
    const key = uniqueKey();
    const lock = await a.acquire(key, { ...hold, leaseTime: '10s' });
    await lock.extend('2m');
    await lock.extend('1s');
    expect(await ttlOf(a, key)).toBeGreaterThan(100_000);
    await expect(lock.extend('soon')).rejects.toMatchObject({ code: 'LOCK_USAGE' });
  });

  it('caps the grant, nested leases and extend by maxHoldTime', async () => {
    const [a] = await start();
    const key = uniqueKey();
    const lock = await a.acquire(key, { ...hold, maxHoldTime: '10s' });
    await lock.extend('1h');
    await lock.run(() => a.withLock(key, () => {}, { ...hold, leaseTime: '1h' }));
    expect(await ttlOf(a, key)).toBeLessThan(15_000);
  });

  it('ends work that hangs at maxHoldTime', async () => {
    const [a, b] = await start({ watchdogTimeout: 900 });
    const key = uniqueKey();
    const lock = await a.acquire(key, { ...hold, maxHoldTime: 1000 });
    await b.acquire(key, rival);
    expect(lock.signal.reason).toMatchObject({ reason: 'max-hold-time' });
  });

  it('keeps the key taken for holdAtLeast, without the caller waiting or re-entering', async () => {
    const [a, b] = await start({ watchdogTimeout: '10s' });
    const key = uniqueKey();
    const ttlInside = await a.withLock(key, () => ttlOf(a, key), { ...hold, holdAtLeast: '1m' });
    expect(Math.min(ttlInside, await ttlOf(a, key))).toBeGreaterThan(50_000);
    expect([await a.tryAcquire(key, rival), await b.tryAcquire(key, rival)]).toEqual([null, null]);
  });

  it('frees the key when holdAtLeast is over, not when the lease is', async () => {
    const [a, b] = await start();
    const key = uniqueKey();
    const began = performance.now();
    await a.withLock(key, () => {}, { ...hold, holdAtLeast: 250 });
    await b.withLock(key, () => {}, { ...rival, waitTime: '10s' });
    expect(performance.now() - began).toBeGreaterThanOrEqual(249);
    await a.withLock(key, () => sleep(30), { ...hold, holdAtLeast: 10 });
    expect(await a.inspect(key)).toBeNull();
  });

  it('tells a holder by its next renewal that the lock was forced', async () => {
    const [a, b] = await start({ watchdogTimeout: 1200 });
    const key = uniqueKey();
    const lock = await a.acquire(key, hold);
    await b.forceRelease(key);
    expect(await aborted(lock.signal)).toMatchObject({ reason: 'removed' });
    await until(async () => (await b.inspect(key)) === null);
  });

  it('reports a loss that only the release finds', async () => {
    const [a, b] = await start();
    const key = uniqueKey();
    const error = await failure(a.withLock(key, () => b.forceRelease(key), hold));
    expect(error).toMatchObject({ code: 'LOCK_LOST', reason: 'removed', result: true });
  });

  it('reports a loss that only the hand-over to a local waiter finds', async () => {
    const [a, b] = await start();
    const key = uniqueKey();
    const holder = failure(a.withLock(key, () => b.forceRelease(key), hold));
    // With a lease of its own, the waiter never starts under the holder's grant.
    const waiter = a.withLock(key, () => 'in', { ...rival, leaseTime: '30s' });
    expect([(await holder).reason, await waiter]).toEqual(['removed', 'in']);
  });
}
