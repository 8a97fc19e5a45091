// The next caller of a process starts under a fresh grant, while Redis checks that beside its work.
import { jest } from '@jest/globals';
import { real } from '../../lib/common/clock.js';
import { Recovery } from '../../lib/failover/recovery.js';
import type { Lock, LockOptions, LockService } from '../../lib/index.js';
import { startCluster, startRedis, startReplica } from '../../tooling/redis/index.js';
import { untilInSync } from '../../tooling/redis/replica.js';
import { entriesOf, evict, startEvicting } from '../eviction/support.js';
import { aborted, failure, gate, track, uniqueKey, until } from '../support/async.js';
import { swappedServer } from '../support/failovers.js';
import {
  describeWithBinary,
  sharedServer,
  startBehindProxy,
  startConnected,
  stopAfterTest,
} from '../support/faults.js';
import { startFar, untilNothingLeft } from './support.js';

const MODES: { mode: string; options: LockOptions }[] = [
  { mode: 'exclusive', options: {} },
  { mode: 'semaphore', options: { mode: 'semaphore', permits: 1 } },
  { mode: 'weighted', options: { mode: 'semaphore', permits: 3, weight: 3 } },
];

afterEach(() => jest.restoreAllMocks());

/**
 * A holder and a waiter, with the clock stopped so that the grant stays fresh on any machine.
 * `release` ends the holder and lets the clock go on. It says whether the waiter got the lock without any I/O.
 */
async function lineUp(locks: LockService, first: LockOptions, second = first, key = uniqueKey()) {
  for (const options of [second, first]) await locks.withLock(key, () => {}, options);
  const stoppedAt = real.now();
  const clock = jest.spyOn(real, 'now').mockReturnValue(stoppedAt);
  const holder = await locks.acquire(key, first);
  const next = track(locks.acquire(key, second));
  // A waiter for a permit asks Redis first, and again once it listens.
  const queue = locks.engine.context.queues.find(locks.engine.holds.first(key)!.claim);
  if (second.mode === 'semaphore') await until(() => queue!.listening && queue!.asleep);
  const release = async (after = 0) => {
    clock.mockReturnValue(stoppedAt + after);
    const released = track(holder.release());
    clock.mockRestore();
    for (let turn = 0; turn < 10; turn++) await null;
    return { released, passedOn: next.settled };
  };
  return { key, holder, next, release };
}

const ownersOf = async (locks: LockService, key: string) =>
  (await locks.inspect(key))?.holders.map(({ owner }) => owner) ?? [];

describe.each(MODES)('in mode $mode', ({ options }) => {
  const server = sharedServer();
  const lost = { code: 'LOCK_LOST', reason: 'removed' };

  it('the next caller starts at once, and the one before resolves when Redis has answered', async () => {
    const { locks, proxy, rival } = await startBehindProxy(server);
    const { key, holder, next, release } = await lineUp(locks, options);
    proxy.silence();
    const { released, passedOn } = await release();
    expect(passedOn).toBe(true);
    expect(await ownersOf(rival, key)).toEqual([holder.owner]);
    expect(released.settled).toBe(false);

    proxy.restore();
    await released;
    const lock = await next;
    expect(lock.owner).not.toBe(holder.owner);
    expect(await rival.inspect(key)).toMatchObject({ holders: [{ owner: lock.owner, count: 1 }] });
    expect((await rival.inspect(key))!.ttl).toBeGreaterThan(10_000);
    await lock.release();
    await untilNothingLeft(server, key);
  });

  it('neither the lock that has ended nor a force of its owner touches the successor', async () => {
    const { locks, rival } = await startBehindProxy(server);
    const { key, holder, next, release } = await lineUp(locks, options);
    const { released } = await release();
    await released;
    await holder.release();
    await expect(holder.extend('1h')).rejects.toMatchObject({ reason: 'released' });
    expect(await rival.forceRelease(key, { owner: holder.owner })).toBe(false);
    expect((await next).held).toBe(true);
    expect(await ownersOf(rival, key)).toEqual([(await next).owner]);
  });

  it('a lock that was missing tells both, and is kept for the work that has begun', async () => {
    const { locks, rival } = await startBehindProxy(server);
    const { key, next, release } = await lineUp(locks, options);
    await server.admin.del(`lock:${key}`);
    const { released, passedOn } = await release();
    expect(passedOn).toBe(true);
    expect(await failure(released)).toMatchObject(lost);
    const lock = await next;
    expect(lock.signal.reason).toMatchObject(lost);
    expect(await rival.tryAcquire(key, options)).toBeNull();
    expect(await failure(lock.release())).toMatchObject(lost);
    expect(await rival.inspect(key)).toBeNull();
  });

  it('a missing lock is released only after it was taken again, also if two answers have told of it', async () => {
    const { locks, proxy, rival } = await startBehindProxy(server);
    const { key, next, release } = await lineUp(locks, options);
    await server.admin.del(`lock:${key}`);
    // As if the attempt to take it again had to be sent twice.
    const [{ store }, resend] = [locks.engine, gate()];
    const acquire = store.acquire.bind(store);
    jest
      .spyOn(store, 'acquire')
      .mockImplementation((...args) => void resend.opened.then(() => acquire(...args)));
    proxy.silence();
    const { released } = await release();
    const lock = await next;
    const extended = failure(lock.extend('1m'));
    proxy.restore();
    expect(await extended).toMatchObject(lost);

    const ended = failure(lock.release());
    await locks.inspect(key);
    resend.open();
    expect([await failure(released), await ended]).toMatchObject([lost, lost]);
    expect(await rival.inspect(key)).toBeNull();
  });

  it('a lock that a rival has got tells both, also a successor that has ended, and stays with the rival', async () => {
    const { locks, proxy, rival } = await startBehindProxy(server);
    const { key, next, release } = await lineUp(locks, options);
    proxy.silence();
    await server.admin.del(`lock:${key}`);
    const taken = await rival.acquire(key, { ...options, waitTime: 0 });
    const { released } = await release();
    const second = failure((await next).release());
    proxy.restore();
    expect([await failure(released), await second]).toMatchObject([lost, lost]);
    expect(await ownersOf(rival, key)).toEqual([taken.owner]);
  });

  it('a check that times out frees nothing under the successor, and is sent again', async () => {
    const { locks, proxy, rival } = await startBehindProxy(server, { storeTimeout: 1000 });
    const { key, next, release } = await lineUp(locks, options);
    proxy.refuse();
    const { released, passedOn } = await release();
    expect(passedOn).toBe(true);
    await released;
    proxy.restore();
    const lock = await next;
    await until(async () => (await ownersOf(rival, key)).join() === lock.owner);
    await lock.extend('1m');
    await lock.release();
    expect(await rival.inspect(key)).toBeNull();
  });

  it.each(['request', 'reply'])(
    'a successor that ends while each %s gets lost leaves nothing',
    async (what) => {
      const { locks, proxy, rival } = await startBehindProxy(server, { storeTimeout: 1000 });
      const { key, next, release } = await lineUp(locks, options);
      if (what === 'reply') proxy.delayReplies(60_000);
      else proxy.refuse();
      const { released, passedOn } = await release();
      expect(passedOn).toBe(true);
      await Promise.all([released, (await next).release()]);
      proxy.restore();
      await until(async () => (await rival.inspect(key)) === null, { timeout: 15_000 });
    },
  );

  it('a successor can re-enter and detach before the check is answered', async () => {
    const { locks, proxy, rival } = await startBehindProxy(server);
    const { key, next, release } = await lineUp(locks, options);
    proxy.silence();
    await release();
    const lock = await next;
    const nested = lock.run(() => locks.withLock(key, () => rival.inspect(key), options));
    proxy.restore();
    expect((await nested)!.holders).toEqual([{ owner: lock.owner, count: 2 }]);
    await lock.release();

    const again = await lineUp(locks, options);
    expect((await again.release()).passedOn).toBe(true);
    const resumed = await rival.resume(await (await again.next).detach('1m'));
    expect(await ownersOf(rival, again.key)).toEqual([resumed.owner]);
  });

  it('a successor that detaches while no check is answered gets an error, and leaves nothing', async () => {
    const { locks, proxy, rival } = await startBehindProxy(server, { storeTimeout: 1000 });
    const { key, next, release } = await lineUp(locks, options);
    proxy.refuse();
    expect((await release()).passedOn).toBe(true);
    const detached = track((await next).detach('1m'));
    await until(() => detached.settled);
    expect(await failure(detached)).toMatchObject({ code: 'LOCK_UNAVAILABLE' });
    proxy.restore();
    await until(async () => (await rival.inspect(key)) === null, { timeout: 15_000 });
  });

  it('a successor that stops for a shutdown before the check is answered frees the key', async () => {
    const { app, locks, proxy, rival } = await startBehindProxy(server, { shutdownTimeout: 1000 });
    const { key, next, release } = await lineUp(locks, options);
    proxy.silence();
    expect((await release()).passedOn).toBe(true);
    const [lock, closed] = [await next, app.close()];
    await aborted(lock.signal);
    const ended = failure(lock.release());
    proxy.restore();
    await Promise.all([ended, closed]);
    expect(await rival.inspect(key)).toBeNull();
  });

  it('an evicted lock tells both, and admits no rival until the successor has ended', async () => {
    const evicting = await stopAfterTest(startEvicting());
    const { locks, proxy, rival } = await startBehindProxy(evicting);
    const { key, next, release } = await lineUp(locks, options);
    proxy.silence();
    await evict([evicting], key);
    const { released, passedOn } = await release();
    expect(passedOn).toBe(true);
    proxy.restore();
    expect(await failure(released)).toMatchObject(lost);
    const lock = await next;
    expect(lock.held).toBe(false);
    expect(await rival.inspect(key)).toMatchObject({ holders: [{ owner: lock.owner, evicted: true }] });
    expect(await rival.tryAcquire(key, options)).toBeNull();
    await failure(lock.release());
    expect(await entriesOf([evicting], key)).toEqual([]);
  });

  describeWithBinary('on other servers', () => {
    it('works on a Cluster', async () => {
      const cluster = await stopAfterTest(startCluster());
      const { locks } = await startFar(cluster);
      const { key, next, release } = await lineUp(locks, options);
      const { released, passedOn } = await release();
      expect(passedOn).toBe(true);
      await released;
      expect(await ownersOf(locks, key)).toEqual([(await next).owner]);
    });

    it.each([
      ['lacks the lock, both are told', false],
      ['has the lock, nobody is told', true],
    ])('if a new master %s, and a rival waits for the successor', async (_, replicated) => {
      const failover = await stopAfterTest(swappedServer());
      const { locks, proxy, rival } = await startBehindProxy(failover.address, { storeTimeout: '20s' });
      if (!replicated) await failover.cut();
      const { key, next, release } = await lineUp(locks, options);
      if (replicated) await untilInSync(failover.replica, failover.master);
      proxy.silence();
      const { released, passedOn } = await release();
      expect(passedOn).toBe(true);
      const outcome = released.then(
        () => 'held',
        ({ reason }) => reason,
      );
      await failover.promote();
      proxy.reset();
      proxy.restore();

      const lock = await next;
      expect(await outcome).toBe(replicated ? 'held' : 'removed');
      await rival.withLock(uniqueKey(), () => {});
      expect(await rival.tryAcquire(key, options)).toBeNull();
      expect(lock.held).toBe(replicated);
      await lock.release().catch(() => {});
      expect(await rival.inspect(key)).toBeNull();
    });

    it('if a new master lacks the lock, both are told even if the successor ends while the recovery asks', async () => {
      const failover = await stopAfterTest(swappedServer());
      const { locks, proxy } = await startBehindProxy(failover.address, { storeTimeout: '20s' });
      await failover.cut();
      const { next, release } = await lineUp(locks, options);
      proxy.silence();
      const { released } = await release();
      const [lock, ended] = [await next, gate<Promise<void>>()];
      const recovery = Recovery.prototype as any;
      const { check } = recovery;
      jest.spyOn(recovery, 'check').mockImplementation(function (this: Recovery, retake: any, master) {
        const asked = check.call(this, retake, master);
        if (retake.hold.claim.owner === lock.owner) ended.open(lock.release());
        return asked;
      });
      await failover.promote();
      proxy.reset();
      proxy.restore();
      expect(await Promise.all([failure(released), failure(ended.opened)])).toMatchObject([lost, lost]);
    });
  });
});

it('a lock that is detached within the abort of a shutdown gets an error', async () => {
  const { url } = await stopAfterTest(startRedis());
  const { app, locks } = await startConnected({ redis: url, shutdownTimeout: 50 });
  const [first, second] = [await locks.acquire('first'), await locks.acquire('second')];
  let detached: ReturnType<typeof track> | undefined;
  first.signal.addEventListener('abort', () => (detached = track(second.detach('1m'))));
  await app.close();
  expect(detached!.settled).toBe(true);
  expect(await failure(detached!)).toMatchObject({ code: 'LOCK_UNAVAILABLE' });
});

describe('the hand-over goes through Redis', () => {
  const server = sharedServer();

  async function expectThroughRedis({ key, next, release }, locks: LockService, after = 0) {
    const { released, passedOn } = await release(after);
    expect(passedOn).toBe(false);
    await released;
    expect(await ownersOf(locks, key)).toEqual([((await next) as Lock).owner]);
  }

  const lenient = { mode: 'semaphore', permits: 1, strictPermits: false } as const;
  it.each<[LockOptions, LockOptions]>([
    [{}, { fencing: true }],
    [{ fencing: true }, {}],
    [{}, { leaseTime: '30s' }],
    [{ leaseTime: '30s' }, {}],
    [{}, { holdAtLeast: 100 }],
    [{}, { watchdogTimeout: '1m' }],
    [{ watchdogTimeout: '1m' }, {}],
    [{ maxHoldTime: '10s' }, { maxHoldTime: '10s' }],
    [{}, { maxBlockTime: '10s' }],
    [{ maxBlockTime: '10s' }, {}],
    [lenient, lenient],
  ])('from %j to %j', async (first, second) => {
    const { locks } = await startConnected({ redis: server.url });
    await expectThroughRedis(await lineUp(locks, first, second), locks);
  });

  it('25 ms after the grant was asked for, but not before', async () => {
    const { locks } = await startConnected({ redis: server.url });
    await expectThroughRedis(await lineUp(locks, {}), locks, 25.01);
    expect((await (await lineUp(locks, {})).release(24.9)).passedOn).toBe(true);
  });

  it('while the holder has yet to verify its lock', async () => {
    const { locks } = await startConnected({ redis: server.url });
    const pair = await lineUp(locks, {});
    locks.engine.holds.doubt(() => true);
    await expectThroughRedis(pair, locks);
  });

  it('after a loss', async () => {
    const { locks } = await startConnected({ redis: server.url });
    const { key, holder, next, release } = await lineUp(locks, {});
    locks.engine.holds.first(key)!.interrupt('removed');
    await aborted(holder.signal);
    expect((await release()).passedOn).toBe(false);
    expect((await next).held).toBe(true);
  });

  it('without the failover protection', async () => {
    const { locks } = await startConnected({ redis: server.url, safeFailover: false });
    await expectThroughRedis(await lineUp(locks, {}), locks);
  });

  it('where Redis can evict the record of its holders too', async () => {
    const { url } = await stopAfterTest(startEvicting('allkeys-lru'));
    const { locks } = await startConnected({ redis: url });
    await expectThroughRedis(await lineUp(locks, {}), locks);
  });

  describeWithBinary('with a replica', () => {
    it('if it has to acknowledge each grant', async () => {
      const master = await stopAfterTest(startRedis());
      await stopAfterTest(startReplica(master));
      const { locks } = await startConnected({ redis: master.url, replicas: { count: 1 } });
      await expectThroughRedis(await lineUp(locks, {}), locks);
    });
  });
});
