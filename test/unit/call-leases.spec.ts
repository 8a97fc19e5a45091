import { jest } from '@jest/globals';
import { Logger } from '@nestjs/common';
import type { LockOptions } from '../../lib/index.js';
import { LockTestKit } from '../../lib/addons/testing/index.js';
import { MODES, ttlOf } from '../contract/backends.js';
import { closeAfterTest } from '../support/apps.js';

Logger.overrideLogger(false);
beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

function start() {
  const { locks } = closeAfterTest(new LockTestKit());
  /** The watchdog keeps the key's time between two thirds of the lease and all of it. */
  const expectLease = async (lease: number, key = 'k', after = 100_000) => {
    await jest.advanceTimersByTimeAsync(after);
    const ttl = await ttlOf(locks, key);
    expect(ttl).toBeGreaterThan(lease * 0.6);
    expect(ttl).toBeLessThanOrEqual(lease);
  };
  const nest = async (outerOptions: LockOptions, innerOptions: LockOptions) => {
    const outer = await locks.acquire('k', outerOptions);
    return { outer, inner: await outer.run(() => locks.acquire('k', innerOptions)) };
  };
  return { locks, expectLease, nest };
}

describe("a call's watchdogTimeout", () => {
  it.each(MODES)('is the lease of a $mode lock, and of no other', async ({ hold }) => {
    const { locks, expectLease } = start();
    await locks.acquire(['k', 'l'], { ...hold, watchdogTimeout: '2s' });
    await locks.acquire('other', hold);
    await expectLease(2000, 'k', 0);
    await expectLease(2000, 'l');
    await expectLease(30_000, 'other');
  });

  it('is kept by a nested call that names none', async () => {
    const { expectLease, nest } = start();
    await nest({ watchdogTimeout: '2s' }, {});
    await expectLease(2000, 'k', 0);
    await expectLease(2000);
  });

  it('is not shortened by a nested call, even one that outlasts it', async () => {
    const { expectLease, nest } = start();
    const { outer } = await nest({}, { watchdogTimeout: '2s' });
    await expectLease(30_000);
    await outer.release();
    await expectLease(30_000);
  });

  it('is longer while a nested call asks for that', async () => {
    const { expectLease, nest } = start();
    const { inner } = await nest({ watchdogTimeout: '2s' }, { watchdogTimeout: '1m' });
    await expectLease(60_000, 'k', 0);
    await expectLease(60_000);
    await inner.release();
    await expectLease(2000);
  });

  it('renews in time inside a short leaseTime', async () => {
    const { expectLease, nest } = start();
    const { outer, inner } = await nest({ leaseTime: '1s' }, { watchdogTimeout: '2s' });
    await expectLease(2000);
    await inner.release();
    await jest.advanceTimersByTimeAsync(2000);
    expect(outer.signal.reason).toMatchObject({ reason: 'expired' });
  });

  it("lasts until a scope's end, at the longest that its calls have asked for", async () => {
    const { locks, expectLease } = start();
    await locks.scope(async () => {
      await locks.withLock('k', () => {}, { watchdogTimeout: '2s' });
      await expectLease(2000);
      await locks.withLock('k', () => {}, { watchdogTimeout: '10s' });
      await locks.withLock('k', () => {}, { watchdogTimeout: '1s' });
      await expectLease(10_000);
    });
  });

  it('does not pass to the next holder in a hand-over', async () => {
    const { locks, expectLease } = start();
    const first = await locks.acquire('k');
    const second = locks.acquire('k', { watchdogTimeout: '2s' });
    await first.release();
    await second;
    await expectLease(2000, 'k', 0);
  });

  it('is an option of resume', async () => {
    const { locks, expectLease } = start();
    const ticket = await (await locks.acquire('k')).detach('1m');
    await locks.resume(ticket, { watchdogTimeout: '2s' });
    await expectLease(2000, 'k', 0);
    await expectLease(2000);
  });

  it.each([
    [{ watchdogTimeout: 2 }, /watchdogTimeout must be .* from 200 ms/],
    [{ watchdogTimeout: '2s', leaseTime: '5s' }, /leaseTime is never renewed/],
  ])('refuses %j', async (options, message) => {
    await expect(start().locks.acquire('k', options)).rejects.toThrow(message);
  });
});
