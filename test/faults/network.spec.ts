// The network between an application and Redis goes silent, breaks or is slow.
import { MODES } from '../contract/backends.js';
import { aborted, failure, sleep, track, uniqueKey, until } from '../support/async.js';
import {
  callsOf,
  channelsOf,
  sharedServer,
  startBehindProxy,
  timed,
  untilAvailable,
  untilListening,
  untilRenewed,
} from '../support/faults.js';

const server = sharedServer();

describe.each(['silence', 'refuse'] as const)('after %s()', (cut) => {
  it.each(MODES)('the $mode holder is told before a rival is granted', async ({ hold, rival: inTheWay }) => {
    const { locks, rival, proxy } = await startBehindProxy(server, { watchdogTimeout: 900 });
    const key = uniqueKey();
    const { signal } = await locks.acquire(key, hold);
    proxy[cut]();
    const reason = await rival.withLock(key, () => signal.reason, inTheWay);
    expect(reason).toMatchObject({ code: 'LOCK_LOST', reason: 'not-renewed' });
  });

  it('a call fails within waitTime and storeTimeout, and the next one works', async () => {
    const { locks, proxy } = await startBehindProxy(server, { storeTimeout: 500 });
    const key = uniqueKey();
    proxy[cut]();
    const { value: error, time } = await timed(() => failure(locks.acquire(key, { waitTime: 700 })));
    expect(error.code).toBe('LOCK_UNAVAILABLE');
    expect(time).toBeGreaterThanOrEqual(700);
    expect(time).toBeLessThan(700 + 500 + 1000);
    proxy.restore();
    expect(await locks.withLock(key, () => 'granted', { waitTime: '10s' })).toBe('granted');
  });

  it('a short outage stops neither this watchdog nor later ones', async () => {
    const { locks, proxy } = await startBehindProxy(server, { watchdogTimeout: 2400, storeTimeout: 300 });
    const lock = await locks.acquire(uniqueKey());
    proxy[cut]();
    await new Promise((resolve) =>
      locks.events$.subscribe(({ type }) => type === 'renewal-failed' && resolve(0)),
    );
    proxy.restore();
    const later = await locks.acquire(uniqueKey());
    await sleep(2400);
    expect([lock.held, later.held]).toEqual([true, true]);
    await Promise.all([lock.release(), later.release()]);
  });

  it('a lock that was lost stays lost when the network is back', async () => {
    const { locks, proxy } = await startBehindProxy(server, { watchdogTimeout: 600 });
    const lock = await locks.acquire(uniqueKey());
    proxy[cut]();
    await aborted(lock.signal);
    await until(async () => !(await server.admin.exists(`lock:${lock.key}`)));
    proxy.restore();
    await untilAvailable(locks);
    await sleep(400);
    expect(await locks.inspect(lock.key)).toBeNull();
    expect(lock.held).toBe(false);
    await expect(lock.extend('1s')).rejects.toMatchObject({ code: 'LOCK_LOST' });
    await expect(lock.release()).rejects.toMatchObject({ code: 'LOCK_LOST' });
  });

  it('work that ended in time keeps its result, and the release follows later', async () => {
    const { locks, proxy } = await startBehindProxy(server, { storeTimeout: 400 });
    const key = uniqueKey();
    expect(await locks.withLock(key, () => (proxy[cut](), 'result'))).toBe('result');
    expect(await server.admin.exists(`lock:${key}`)).toBe(1);
    proxy.restore();
    await until(async () => !(await server.admin.exists(`lock:${key}`)));
  });
});

it('replaces a half-open connection in time to renew', async () => {
  const { locks, proxy } = await startBehindProxy(server, { watchdogTimeout: '3s', storeTimeout: 400 });
  const lock = await locks.acquire(uniqueKey());
  proxy.strand();
  await untilRenewed(server, lock.key);
  await lock.release();
  expect(await locks.inspect(lock.key)).toBeNull();
});

it('gives up a connection whose handshake is never answered', async () => {
  const { locks, proxy } = await startBehindProxy(server, { storeTimeout: 400 });
  proxy.silence();
  proxy.reset();
  await failure(locks.inspect('key'));
  await sleep(200);
  proxy.strand();
  proxy.restore();
  expect(await locks.withLock(uniqueKey(), () => 'granted', { waitTime: '10s' })).toBe('granted');
});

it('lets a slow handshake finish while calls from the outage keep timing out', async () => {
  const { locks, proxy } = await startBehindProxy(server, { storeTimeout: 1000 });
  proxy.refuse();
  const traffic = setInterval(() => locks.inspect('traffic').catch(() => {}), 10);
  try {
    await failure(locks.inspect('key'));
    proxy.restore();
    proxy.delayReplies(60);
    expect(await locks.withLock(uniqueKey(), () => 'granted', { waitTime: '8s' })).toBe('granted');
  } finally {
    clearInterval(traffic);
  }
});

it('runs no work under a grant that arrives after its lease', async () => {
  const { locks, proxy } = await startBehindProxy(server);
  proxy.delayReplies(400);
  let ran = false;
  const error = await failure(
    locks.withLock(uniqueKey(), () => (ran = true), { leaseTime: 300, waitTime: 0 }),
  );
  expect(error.code).toBe('LOCK_UNAVAILABLE');
  expect(ran).toBe(false);
});

describe('a waiter', () => {
  it.each(MODES)('in $mode mode learns of a release that it missed', async ({ hold, rival: inTheWay }) => {
    const { locks, rival, proxy } = await startBehindProxy(server);
    const held = await rival.acquire(uniqueKey(), hold);
    const waiting = locks.acquire(held.key, { ...inTheWay, waitTime: '20s' });
    await untilListening(server, held.key);
    proxy.refuse();
    await held.release();
    proxy.restore();
    expect((await timed(() => waiting)).time).toBeLessThan(5000);
  });

  it('subscribes and asks again whenever its subscription is cut', async () => {
    const { locks, rival } = await startBehindProxy(server);
    const held = await rival.acquire(uniqueKey());
    const waiting = track(locks.acquire(held.key));
    await untilListening(server, held.key);
    const attempts = await callsOf(server, 'evalsha');
    const { time } = await timed(async () => {
      for (let cut = 0; cut < 10; cut++) {
        await sleep(30);
        expect(await server.admin.call('CLIENT', 'KILL', 'TYPE', 'pubsub')).toBeGreaterThan(0);
        await untilListening(server, held.key);
      }
    });
    const polls = Math.ceil(time / 1000);
    expect((await callsOf(server, 'evalsha')) - attempts).toBeGreaterThanOrEqual(polls + 10);
    await held.release();
    await waiting;
    await until(async () => (await channelsOf(server, held.key)).length === 0);
  });

  it('waits its full time for a holder whose short lease is renewed', async () => {
    const { locks, rival } = await startBehindProxy(server, { watchdogTimeout: 1200 });
    const held = await rival.acquire(uniqueKey());
    const { value: error, time } = await timed(() => failure(locks.acquire(held.key, { waitTime: 2500 })));
    expect(error.code).toBe('LOCK_BUSY');
    expect(time).toBeGreaterThanOrEqual(2500);
  });
});
