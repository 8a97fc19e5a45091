import { jest } from '@jest/globals';
import { Logger } from '@nestjs/common';
import { LockTestKit } from '../../lib/addons/testing/index.js';
import { ttlOf } from '../contract/backends.js';
import { closeAfterTest } from '../support/apps.js';

Logger.overrideLogger(false);
beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

async function nest(outerLease?: string, innerLease?: string) {
  const { locks } = closeAfterTest(new LockTestKit());
  const start = performance.now();
  const outer = await locks.acquire('k', { leaseTime: outerLease });
  const inner = await outer.run(() => locks.acquire('k', { leaseTime: innerLease }));
  /** The seconds that the key has left at each of these seconds after the grant. */
  const ttlsAt = async (...seconds: number[]) => {
    const ttls: number[] = [];
    for (const second of seconds) {
      await jest.advanceTimersByTimeAsync(start + second * 1000 - performance.now());
      ttls.push(Math.round((await ttlOf(locks, 'k')) / 1000));
    }
    return ttls;
  };
  return { outer, inner, ttlsAt };
}

describe('a 50 s lease that is re-entered with none', () => {
  it('runs down to 30 s, is renewed to 30 s while the nested call is open, and then expires', async () => {
    const { outer, inner, ttlsAt } = await nest('50s', undefined);
    expect(await ttlsAt(0, 11, 21, 31, 61)).toEqual([50, 39, 29, 29, 29]);
    await inner.release();
    expect(await ttlsAt(71, 81, 91)).toEqual([19, 9, 0]);
    expect(outer.signal.reason).toMatchObject({ reason: 'expired' });
  });

  it('ends at 50 s if the nested call was short', async () => {
    const { inner, ttlsAt } = await nest('50s', undefined);
    await inner.release();
    expect(await ttlsAt(0, 31, 51)).toEqual([50, 19, 0]);
  });
});

describe('a renewed lock that is re-entered with a 50 s lease', () => {
  it('rises to 50 s, and is renewed to 30 s during and after the nested call', async () => {
    const { outer, inner, ttlsAt } = await nest(undefined, '50s');
    expect(await ttlsAt(0, 11, 21, 61)).toEqual([50, 39, 29, 29]);
    await inner.release();
    expect(await ttlsAt(121)).toEqual([29]);
    expect(outer.held).toBe(true);
  });

  it('is no longer renewed once only the nested call is left', async () => {
    const { outer, ttlsAt } = await nest(undefined, '50s');
    await outer.release();
    expect(await ttlsAt(31, 51)).toEqual([19, 0]);
  });
});
