import { inspect } from 'node:util';
import { currentLock, type Lock, type LockEvent, LockUnavailableError } from '../../lib/index.js';
import { LockTestKit } from '../../lib/addons/testing/index.js';
import { freePort, startRedis } from '../../tooling/redis/index.js';
import { MODES } from '../contract/backends.js';
import { closeAfterTest, startLocks, startReplicaApp } from '../support/apps.js';
import { failure, sleep, track, uniqueKey, until } from '../support/async.js';
import { sharedServer, startBehindProxy, stopAfterTest, untilListening } from '../support/faults.js';
import { isRedis6 } from '../support/versions.js';

const server = sharedServer();
const run = { onUnavailable: 'run', outageWaitTime: 0 } as const;
const isHeld = (lock: Lock) => lock.held;
const nowhere = async () => `redis://127.0.0.1:${await freePort()}`;

it.each(MODES)('runs the work without a lock in mode $mode, and says so', async ({ mode, hold }) => {
  const locks = await startLocks({ redis: await nowhere(), fencing: true });
  const events: LockEvent[] = [];
  locks.events$.subscribe((event) => events.push(event));
  const work = async (lock: Lock) => {
    expect(currentLock()).toBe(lock);
    expect(currentLock('b')).toMatchObject({ key: 'b', held: false, fencingToken: undefined });
    expect([lock.held, lock.fencingToken, lock.fencingTokens.size, lock.signal.aborted]).toEqual([
      false,
      undefined,
      0,
      false,
    ]);
    expect(() => lock.assertHeld()).toThrow(
      expect.objectContaining({ code: 'LOCK_LOST', reason: 'bypassed' }),
    );
    await expect(lock.extend('1s')).rejects.toMatchObject({ reason: 'bypassed' });
    expect(inspect(lock, { depth: 10 }).length + JSON.stringify(lock).length).toBeLessThan(250);
    return 'done';
  };
  expect(await locks.withLock(['b', 'a'], work, { ...hold, ...run, name: 'cache' })).toBe('done');
  expect(events).toEqual([
    {
      type: 'bypassed',
      key: 'a',
      keys: ['a', 'b'],
      mode,
      name: 'cache',
      error: expect.any(LockUnavailableError),
    },
  ]);
});

it.each(['refuse', 'silence'])(
  'bypasses at the end of waitTime by default (%s), and locks again afterwards',
  async (fault) => {
    const { proxy, locks } = await startBehindProxy(server, { storeTimeout: 1000 });
    proxy[fault]();
    expect(await locks.withLock(uniqueKey(), isHeld, { onUnavailable: 'run', waitTime: 100 })).toBe(false);
    proxy.restore();
    await until(() => locks.withLock(uniqueKey(), isHeld, run));
  },
);

it('bypasses while each reconnect waits for its credentials', async () => {
  const credentials = () => sleep(100).then(() => ({ password: 'token' }));
  const locks = await startLocks({ redis: await nowhere(), credentials, waitTime: Infinity });
  for (const outageWaitTime of [0, 1200])
    expect(await locks.withLock('k', isHeld, { ...run, outageWaitTime })).toBe(false);
});

it('is not re-entered', async () => {
  const { proxy, locks, rival } = await startBehindProxy(server);
  const key = uniqueKey();
  proxy.refuse();
  const work = async (lock: Lock) => {
    await expect(locks.withLock(key, isHeld, { outageWaitTime: 0 })).rejects.toThrow(LockUnavailableError);
    proxy.restore();
    await locks.withLock(key, async (inner) =>
      expect((await rival.inspect(key))!.holders).toEqual([{ owner: inner.owner, count: 1 }]),
    );
    return lock.held;
  };
  expect(await locks.withLock(key, work, run)).toBe(false);
});

it('leaves nothing to a scope', async () => {
  const { proxy, locks, rival } = await startBehindProxy(server);
  const [kept, key] = [uniqueKey(), uniqueKey()];
  await locks.scope(async (scope) => {
    await locks.withLock(kept, isHeld);
    proxy.refuse();
    expect(await locks.withLock(key, isHeld, run)).toBe(false);
    await expect(locks.withLock(kept, isHeld, run)).rejects.toThrow(LockUnavailableError);
    scope.assertHeld();
    proxy.restore();
    expect(await locks.withLock(key, isHeld)).toBe(true);
    expect(await rival.inspect(key)).not.toBeNull();
  });
  expect(await rival.inspect(key)).toBeNull();
});

describe('never bypasses', () => {
  const expectRefusal = (call: Promise<unknown>) => expect(call).rejects.toThrow(LockUnavailableError);

  it.each(MODES)('a key that is held, here or elsewhere, in mode $mode', async ({ hold, rival: want }) => {
    const { proxy, locks, rival } = await startBehindProxy(server);
    const [here, elsewhere] = [
      await locks.acquire(uniqueKey(), hold),
      await rival.acquire(uniqueKey(), hold),
    ];
    const waiter = track(locks.withLock(elsewhere.key, isHeld, { ...want, ...run }));
    await untilListening(server, elsewhere.key);
    proxy.refuse();
    await expectRefusal(waiter);
    for (const key of [here.key, elsewhere.key, ['0', here.key]])
      await expectRefusal(locks.withLock(key, isHeld, { ...want, ...run }));
    await expectRefusal(here.run(() => locks.withLock(here.key, isHeld, { ...hold, ...run })));
  });

  it('a key that it last saw taken, until that lease is over or it has had the key itself', async () => {
    const { proxy, locks, rival } = await startBehindProxy(server);
    const [kept, leased, freed] = [uniqueKey(), uniqueKey(), uniqueKey()];
    const first = await rival.acquire(freed);
    await locks.tryAcquire(freed);
    await first.release();
    await locks.withLock(freed, () => locks.tryAcquire(freed, { reentrant: false }));
    await locks.withLock(kept, isHeld, { holdAtLeast: '1m' });
    await rival.acquire(leased, { leaseTime: '2s' });
    await locks.tryAcquire(leased);
    proxy.refuse();
    await expectRefusal(locks.withLock(leased, isHeld, run));
    await expectRefusal(locks.withLock(kept, isHeld, run));
    expect(await locks.withLock(freed, isHeld, run)).toBe(false);
    await until(() => locks.withLock(leased, () => true, run));
  });

  it('a key that a list found taken', async () => {
    const { proxy, locks, rival } = await startBehindProxy(server);
    const [free, taken] = [uniqueKey('a'), uniqueKey('b')];
    await rival.acquire(taken);
    await locks.tryAcquire([free, taken]);
    proxy.refuse();
    await expectRefusal(locks.withLock(taken, isHeld, run));
    expect(await locks.withLock(free, isHeld, run)).toBe(false);
  });

  it('a wrong or missing password, or a server that turns it away', async () => {
    const guarded: any = await stopAfterTest(startRedis({ password: 'right' }));
    await guarded.admin.call('ACL', 'SETUSER', 'limited', 'on', '>pw', '~*', '+ping');
    const logins = [':wrong@', '', 'limited:pw@'].map((login) => ({
      redis: `redis://${login}127.0.0.1:${guarded.port}`,
    }));
    const broken = { redis: guarded.url, credentials: () => Promise.reject(new Error('no token')) };
    const hanging = { redis: guarded.url, credentials: () => new Promise<never>(() => {}) };
    const keepsRefusing = async (options) => {
      const locks = await startLocks({ ...options, waitTime: 100, storeTimeout: 1000 });
      // Through several reconnects.
      for (const end = performance.now() + 1500; performance.now() < end; await sleep(5))
        await expectRefusal(locks.withLock('k', isHeld, run));
    };
    await Promise.all([...logins, broken, hanging].map(keepsRefusing));
    await guarded.admin.config('SET', 'maxclients', '1');
    await keepsRefusing({ redis: guarded.url });
  });

  const refusingSettings = isRedis6 ? ['maxmemory'] : ['maxmemory', 'min-replicas-to-write'];
  it.each(refusingSettings)('a refusal because of %s', async (setting) => {
    const own: any = await stopAfterTest(startRedis());
    const locks = await startLocks({ redis: own.url, waitTime: 0, storeTimeout: 1000 });
    await locks.withLock('k', isHeld, { waitTime: '10s' });
    await own.admin.config('SET', setting, 1);
    for (let i = 0; i < 2; i++) await expectRefusal(locks.withLock('k', isHeld, run));
  });

  it('a shutdown, or a call that was cancelled', async () => {
    const { app, locks } = await startReplicaApp({ redis: await nowhere() });
    const reason = await failure(locks.acquire('k', { outageWaitTime: 0 }));
    await expectRefusal(locks.withLock('k', isHeld, { ...run, signal: AbortSignal.abort(reason) }));
    const waiting = track(locks.withLock('k', isHeld, { onUnavailable: 'run' }));
    await app.close();
    await expectRefusal(waiting);
    await expectRefusal(locks.withLock('k', isHeld, run));
  });
});

it('works in the test kit, with a stream too', async () => {
  const kit = closeAfterTest(new LockTestKit());
  const restore = kit.makeUnavailable();
  expect(await kit.locks.withLock('k', isHeld, { onUnavailable: 'run' })).toBe(false);
  const rows = async function* () {
    yield currentLock().held;
  };
  const steps = await kit.locks.withLock('k', rows, { ...run, holdStream: true });
  expect([await steps.next(), await steps.next()]).toMatchObject([{ value: false }, { done: true }]);
  expect(kit.taken).toEqual([]);
  restore();
  expect(await kit.locks.withLock('k', isHeld, run)).toBe(true);
});

it('is refused where there is no work to run, or with a bad value', async () => {
  const { locks } = closeAfterTest(new LockTestKit());
  await expect(locks.tryAcquire('k', run)).rejects.toThrow(/no option "onUnavailable"/);
  await expect(locks.withLock('k', isHeld, { onUnavailable: 'skip' as never })).rejects.toThrow(
    /one of throw, run/,
  );
});
