// The stored format. Replicas of different releases must exclude each other, so none of this may change.
import { jest } from '@jest/globals';
import { real } from '../../lib/common/clock.js';
import { LockUsageError } from '../../lib/index.js';
import { KeyNames } from '../../lib/store/key-names.js';
import { startRedis } from '../../tooling/redis/index.js';
import { startLocks } from '../support/apps.js';
import { failure, until } from '../support/async.js';

let server, redis, locks, messages: string[];

beforeAll(async () => {
  server = await startRedis();
  redis = server.admin;
  const listener = server.client();
  await listener.psubscribe('*');
  listener.on('pmessage', (_, channel, message) => messages.push(`${channel} ${message}`));
});
afterAll(() => server.stop());
beforeEach(async () => {
  await redis.flushall();
  messages = [];
  locks = await startLocks({ redis: server.url });
});

// The roster stays for good, and test/failover checks its layout.
const allKeys = async () =>
  (await redis.keys('*')).filter((key) => !key.startsWith('redisson_lock_roster:')).sort();
const published = (message) => until(() => messages.includes(message));

it('keeps an exclusive lock as a hash of owner and count, and publishes 0 on the last release', async () => {
  const lock = await locks.acquire('job');
  const nested = await lock.run(() => locks.withLock('job', () => redis.hgetall('lock:job')));
  expect(nested).toEqual({ [lock.owner]: '2' });
  expect(await redis.pttl('lock:job')).toBeGreaterThan(0);
  await lock.release();
  await published('redisson_lock__channel:{lock:job} 0');
  expect([messages.length, await allKeys()]).toEqual([1, []]);
});

it('keeps the last token in a counter that expires, or stays when Redisson may share it', async () => {
  const token = await locks.withLock('{a}job', (lock) => lock.fencingToken, { fencing: true });
  expect(await redis.get('redisson_lock_token:lock:{a}job')).toBe(String(token));
  expect(await redis.pttl('redisson_lock_token:lock:{a}job')).toBeGreaterThan(3_500_000);
  const shared = await startLocks({ redis: server.url, keyPrefix: '', fencing: true });
  await shared.withLock('job', () => {});
  expect(await redis.pttl('redisson_lock_token:{job}')).toBe(-1);
});

it('keeps fair waiters in a list with deadlines, and wakes the first on its own channel', async () => {
  const lock = await locks.acquire('job', { mode: 'fair' });
  const waiter = locks.withLock('job', ({ owner }) => owner, { mode: 'fair' });
  const owner = await until(() => redis.lindex('redisson_lock_queue:{lock:job}', 0));
  expect(await redis.hgetall('lock:job')).toEqual({ [lock.owner]: '1', mode: 'fair' });
  expect(Number(await redis.zscore('redisson_lock_timeout:{lock:job}', owner))).toBeGreaterThan(Date.now());
  expect(await redis.pttl('redisson_lock_queue:{lock:job}')).toBeGreaterThan(0);
  await lock.release();
  expect(await waiter).toBe(owner);
  await published(`redisson_lock__channel:{lock:job}:${owner} 0`);
  expect(await allKeys()).toEqual([]);
});

it('keeps reads and writes in one hash, with a key for the lease of each read', async () => {
  const writer = await locks.acquire('doc', { mode: 'write' });
  const { owner } = writer;
  const reader = await writer.run(() => locks.acquire('doc', { mode: 'read' }));
  expect(await redis.hgetall('lock:doc')).toEqual({ mode: 'write', [`${owner}:write`]: '1', [owner]: '1' });
  await writer.release();
  await published('redisson_rwlock:{lock:doc} 1');
  await reader.run(() =>
    locks.withLock(
      'doc',
      async () => {
        expect(await redis.hgetall('lock:doc')).toEqual({ mode: 'read', [owner]: '2' });
        expect(await allKeys()).toEqual([
          'lock:doc',
          ...[1, 2].map((n) => `{lock:doc}:${owner}:rwlock_timeout:${n}`),
        ]);
      },
      { mode: 'read' },
    ),
  );
  await reader.release();
  await published('redisson_rwlock:{lock:doc} 0');
  expect(await allKeys()).toEqual([]);
});

it('keeps waiting writers and readers beside the hash, and removes them', async () => {
  const lock = await locks.acquire('doc', { mode: 'write' });
  const waiters = ['read', 'write'].map((mode) => locks.withLock('doc', () => {}, { mode }));
  await until(async () => (await allKeys()).length === 3);
  expect(await allKeys()).toEqual(['lock:doc', 'lock_readers:{lock:doc}', 'lock_writers:{lock:doc}']);
  await Promise.all([lock.release(), ...waiters]);
  expect(await allKeys()).toEqual([]);
});

it('keeps a semaphore as one hash with the count and expiry of each permit', async () => {
  const lock = await locks.acquire('pool', { mode: 'semaphore', permits: 3 });
  const permit = expect.stringMatching(/^1:\d{13}$/);
  expect(await redis.hgetall('lock:pool')).toEqual({ mode: 'semaphore', permits: '3', [lock.owner]: permit });
  await lock.release();
  await published('redisson_lock__channel:{lock:pool} 0');
  expect(await allKeys()).toEqual([]);
});

it('keeps a field for each permit of a weight, and 0 for permits that differ', async () => {
  const expiring = (start: string) => expect.stringMatching(new RegExp(`^${start}:\\d{13}$`));
  const heavy = await locks.acquire('pool', { mode: 'semaphore', permits: 5, weight: 3 });
  const loose = await locks.acquire('pool', { mode: 'semaphore', permits: 5, strictPermits: false });
  expect(await redis.hgetall('lock:pool')).toEqual({
    mode: 'semaphore',
    permits: '5',
    [heavy.owner]: expiring('1:3:0'),
    [`${heavy.owner}#2`]: expiring('0'),
    [`${heavy.owner}#3`]: expiring('0'),
    [loose.owner]: expiring('1:1:5'),
  });
  await heavy.release();
  const other = await locks.acquire('pool', { mode: 'semaphore', permits: 7, strictPermits: false });
  expect(await redis.hgetall('lock:pool')).toEqual({
    mode: 'semaphore',
    permits: '0',
    [loose.owner]: expiring('1:1:5'),
    [other.owner]: expiring('1:1:7'),
  });
  await Promise.all([loose.release(), other.release()]);
  expect(await allKeys()).toEqual([]);
});

it.each([{ mode: 'exclusive' }, { mode: 'write' }, { mode: 'semaphore', permits: 1 }])(
  'keeps the processes that wait in mode $mode as a text beside the hash',
  async (options) => {
    const row = `redisson_lock_turns_${options.mode}:{lock:job}`;
    const lock = await locks.acquire('job', options);
    const hash = await redis.hgetall('lock:job');
    const waiter = (await startLocks({ redis: server.url })).withLock('job', () => {}, options);
    expect(await until(() => redis.get(row))).toMatch(/^-1 [0-9a-f]{12}:\d+$/);
    expect(await redis.pttl(row)).toBeGreaterThan(0);
    expect(await redis.pttl(row)).toBeLessThanOrEqual(8000);
    expect(await redis.hgetall('lock:job')).toEqual(hash);
    await Promise.all([lock.release(), waiter]);
    expect(await allKeys()).toEqual([]);

    // A row that another release wrote: its first is invited for its patience, and this process joins behind it.
    await redis.set(row, '-1 other:2000', 'PX', 8000);
    const behind = locks.withLock('job', () => {}, options);
    await until(async () => /^\d+ other:2000 [0-9a-f]{12}:\d+$/.test(await redis.get(row)));
    await redis.del(row);
    await redis.publish('redisson_lock__channel:{lock:job}', '0');
    await redis.publish('redisson_rwlock:{lock:job}', '1');
    await behind;
  },
);

it('tags odd names on a Cluster with the smallest number in their slot', () => {
  const [standalone, slots, cluster] = (['anywhere', 'slots', 'cluster'] as const).map(
    (placement) => new KeyNames('', placement),
  );
  expect(slots!.tokenCounter('a{b')).toBe('redisson_lock_token:{16189}a{b');
  expect(slots!.channel('a{b')).toBe(standalone!.channel('a{b'));
  expect(standalone!.tokenCounter('a{b')).toBe('redisson_lock_token:a{b');
  expect(cluster!.tokenCounter('{a}b')).toBe('redisson_lock_token:{a}b');
  expect(cluster!.tokenCounter('a{b')).toBe('redisson_lock_token:{16189}a{b');
});

describe.each([
  ['a string', () => redis.set('lock:user', 'cached')],
  ['a list', () => redis.rpush('lock:user', 'a')],
  ['a hash', () => redis.hset('lock:user', 'name', 'Ada', 'visits', '3')],
  ['a hash with a TTL', () => redis.multi().hset('lock:user', 'name', 'Ada').expire('lock:user', 600).exec()],
  ['a hash with a mode', () => redis.hset('lock:user', 'mode', 'read')],
])('a key that holds %s', (_, write) => {
  it('is refused in every mode, skipped by list, and left untouched', async () => {
    await write();
    const before = await redis.dumpBuffer('lock:user');
    for (const options of [
      {},
      { mode: 'fair' },
      { mode: 'read' },
      { mode: 'write' },
      { mode: 'semaphore', permits: 2 },
    ]) {
      expect(await failure(locks.acquire('user', options))).toBeInstanceOf(LockUsageError);
    }
    expect(await failure(locks.inspect('user'))).toBeInstanceOf(LockUsageError);
    expect(await failure(locks.forceRelease('user'))).toBeInstanceOf(LockUsageError);
    for await (const info of locks.list()) expect(info).toBeUndefined();
    expect([await allKeys(), await redis.dumpBuffer('lock:user')]).toEqual([['lock:user'], before]);
  });
});

describe('a token counter that holds other data', () => {
  beforeEach(() => redis.set('redisson_lock_token:{lock:job}', 'cached'));

  it.each(['exclusive', 'fair', 'write'])('leaves no holder behind in mode %s', async (mode) => {
    expect(await failure(locks.acquire('job', { mode, fencing: true }))).toBeInstanceOf(LockUsageError);
    expect(await redis.exists('lock:job')).toBe(0);
  });

  it('fails only the caller that the lock was being handed to', async () => {
    // The clock stands still, so that the hold is short enough to be handed on.
    const clock = jest.spyOn(real, 'now').mockReturnValue(performance.now());
    const first = await locks.acquire('job');
    const next = failure(locks.acquire('job', { fencing: true }));
    await first.release().finally(() => clock.mockRestore());
    expect(await next).toBeInstanceOf(LockUsageError);
    expect(await redis.exists('lock:job')).toBe(0);
  });
});

it('never forces a hash that only looks like a lock', async () => {
  await redis.multi().hset('lock:cart', 'sku:12', '3').expire('lock:cart', 600).exec();
  expect(await failure(locks.forceRelease('cart'))).toBeInstanceOf(LockUsageError);
  expect(await redis.hgetall('lock:cart')).toEqual({ 'sku:12': '3' });
});

it('keeps a lock apart from data of the same name by default', async () => {
  await redis.set('user:1', 'cached');
  expect(await locks.withLock('user:1', () => redis.get('user:1'))).toBe('cached');
});
