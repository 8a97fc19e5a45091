import { hostname } from 'node:os';
import { LockKeyError, LockUsageError } from '../../lib/index.js';
import { parseOptions } from '../../lib/lock/options.js';
import { parseSettings } from '../../lib/settings.js';
import { LockTestKit } from '../../lib/addons/testing/index.js';
import { failure } from '../support/async.js';

// With the store unavailable, any other error shows that the call got as far as the store.
function unreachableLocks(): any {
  const kit = new LockTestKit();
  kit.makeUnavailable();
  return kit.locks;
}

describe('keys', () => {
  it.each([
    ['a line separator', 'a\u2028b', '"a\\u2028b"'],
    ['a one-byte escape sequence', 'a\u009b2J', '"a\\u009b2J"'],
    ['a change of direction', 'a\u202eb', '"a\\u202eb"'],
    ['a Persian word', 'می\u200cرود', '"می\u200cرود"'],
  ])('with %s stay text in a message, and whole in the error', async (_, key, shown) => {
    const error = await failure(unreachableLocks().withLock(key, () => {}, { waitTime: 0 }));
    expect(error.message).toContain(`Lock ${shown}: `);
    expect(error.key).toBe(key);
  });

  it.each([
    ['an empty key', ''],
    ['undefined', undefined],
    ['a number', 7],
    ['an object', { id: 7 }],
    ['an empty list', []],
    ['a list with a gap', ['a', undefined]],
    ['a key over 4,096 bytes', '鍵'.repeat(1366)],
    ['over 1,000 keys', Array.from({ length: 1001 }, (_, i) => `k${i}`)],
    ['half an emoji', '🔒'.slice(0, 1)],
  ])('refuses %s before it asks the store', async (_, key) => {
    const locks = unreachableLocks();
    for (const method of ['acquire', 'tryAcquire', 'inspect', 'forceRelease']) {
      expect(await failure(locks[method](key))).toBeInstanceOf(LockKeyError);
    }
    expect(await failure(locks.withLock(key, () => {}))).toBeInstanceOf(LockKeyError);
  });

  it('takes 4,096 bytes and 1,000 keys', async () => {
    const keys = ['x'.repeat(4096), ...Array.from({ length: 999 }, (_, i) => `k${i}`)];
    expect(await new LockTestKit().locks.withLock(keys, (lock) => lock.keys.length)).toBe(1000);
  });

  it('keeps a key on one line in a message', async () => {
    expect((await failure(unreachableLocks().acquire('a\nforged line'))).message).toMatch(
      /^Lock "a\\nforged line": .*$/,
    );
  });
});

describe('call options', () => {
  it.each([
    [{ waitTime: '30s' }, { waitTime: 30_000 }],
    [{ waitTime: ' 30000\r\n' }, { waitTime: 30_000 }],
    [{ waitTime: '1.5 minutes' }, { waitTime: 90_000 }],
    [{ waitTime: 'Infinity' }, { waitTime: Infinity }],
    [{ waitTime: '0' }, { waitTime: 0 }],
    [{ waitTime: null }, { waitTime: undefined }],
    [{ leaseTime: 1500.5 }, { leaseTime: 1501 }],
    [{ leaseTime: '-1' }, { leaseTime: undefined }],
    [{ fencing: 'false' }, { fencing: false }],
    [{ reentrant: 'FALSE' }, { reentrant: false }],
    [{ mode: 'semaphore', permits: '3' }, { permits: 3 }],
  ])('reads %j', (options, parsed) => {
    expect(parseOptions(options, 'k')).toMatchObject(parsed);
  });

  it.each([
    [{ waitTime: -1 }, 'waitTime'],
    [{ waitTime: NaN }, 'waitTime'],
    [{ waitTime: '' }, 'waitTime'],
    [{ waitTime: 'soon' }, '"soon"'],
    [{ leaseTime: 0 }, 'leaseTime'],
    [{ leaseTime: Infinity }, 'leaseTime'],
    [{ leaseTime: 1e17 }, 'leaseTime'],
    [{ ttl: 5000 }, 'no option "ttl"'],
    [{ onBusy: 'skip' }, 'no option "onBusy"'],
    [{ signal: new AbortController() }, 'AbortSignal'],
    [{ fencing: 'maybe' }, 'fencing'],
    [{ mode: 'shared' }, 'exclusive, fair, read, write, semaphore'],
    [{ mode: 'semaphore' }, 'needs permits'],
    [{ mode: 'semaphore', permits: 1.5 }, 'whole number'],
    [{ permits: 2 }, 'needs mode'],
    [{ mode: 'read', fencing: true }, 'fencing'],
    [{ holdAtLeast: '2m', leaseTime: '1m' }, 'leaseTime'],
    [{ holdAtLeast: '2m', maxHoldTime: '1m' }, 'maxHoldTime'],
    [5000, 'must be an object'],
  ])('refuses %j before it asks the store', async (options, cause) => {
    const error = await failure(unreachableLocks().withLock('k', () => {}, options));
    expect(error).toBeInstanceOf(LockUsageError);
    expect(error).toMatchObject({ key: 'k', message: expect.stringContaining(cause) });
  });

  it('refuses work that is already running', async () => {
    expect(await failure(unreachableLocks().withLock('k', Promise.resolve()))).toBeInstanceOf(LockUsageError);
  });
});

describe('module options', () => {
  it('has the documented defaults', () => {
    expect(parseSettings({})).toEqual({
      instanceName: hostname(),
      maxWaiters: 100_000,
      reports: true,
      transactions: true,
      safeFailover: expect.objectContaining({ lease: 30_000, strict: false }),
      keyPrefix: 'lock:',
      watchdogTimeout: 30_000,
      maxBlockTime: 0,
      waitTime: 30_000,
      storeTimeout: 3000,
      shutdownTimeout: 10_000,
      fencing: false,
      batchAcrossKeys: true,
      outageWaitTime: Infinity,
      fencingRetention: 3_600_000,
    });
    expect(parseSettings({ keyPrefix: '' }).fencingRetention).toBe(Infinity);
    expect(parseSettings({ replicas: { count: '1' } }).replicas).toEqual({ count: 1, timeout: 1000 });
  });

  it.each([
    [{ watchdogTimeout: 30 }, /watchdogTimeout must be .* from 200 ms/],
    [{ keyPrefix: 5 }, /keyPrefix/],
    [{ replicas: 1 }, /replicas must be \{ count, timeout \}/],
    [{ replicas: {} }, /replicas.count/],
    [{ replicas: { count: 1, timeout: '5s' } }, /below storeTimeout/],
  ])('refuses %j', (options, message) => {
    expect(() => parseSettings(options)).toThrow(message);
  });
});
