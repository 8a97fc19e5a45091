// Redis runs an operation, and the connection breaks before the reply.
import { MODES } from '../contract/backends.js';
import { failure, gate, sleep, uniqueKey, until } from '../support/async.js';
import { sharedServer, startBehindProxy, untilListening, untilRenewed } from '../support/faults.js';

const server = sharedServer();
const keysOf = (key: string) => server.admin.keys(`*${key}*`);

describe.each(MODES)('in $mode mode', ({ hold, rival: inTheWay }) => {
  async function start(settings = {}) {
    const pair = await startBehindProxy(server, settings);
    // With the scripts loaded, the reply that is dropped is not a NOSCRIPT.
    await pair.locks.withLock(uniqueKey(), (lock) => lock.extend('1s'), hold);
    return { ...pair, key: uniqueKey() };
  }

  it('a lost acquire reply gives one hold, which one release ends', async () => {
    const { locks, proxy, key } = await start();
    const dropped = proxy.dropNextReply(key);
    const lock = await locks.acquire(key, { ...hold, waitTime: 0 });
    await dropped;
    expect((await locks.inspect(key))!.holders).toEqual([{ owner: lock.owner, count: 1 }]);
    await lock.release();
    expect(await keysOf(key)).toEqual([]);
  });

  it('a lost re-entry reply counts once', async () => {
    const { locks, proxy, key } = await start();
    const nest = async () => {
      const dropped = proxy.dropNextReply(key);
      const info = await locks.withLock(key, () => dropped.then(() => locks.inspect(key)), hold);
      expect(info!.holders[0]!.count).toBe(2);
    };
    await locks.withLock(key, nest, hold);
    expect(await keysOf(key)).toEqual([]);
  });

  it('a lost release reply leaves the caller its result, and the next holder its lock', async () => {
    const { locks, rival, proxy, key } = await start();
    const next = gate<Promise<any>>();
    const work = async () => {
      next.open(rival.acquire(key, inTheWay));
      await untilListening(server, key);
      void proxy.dropNextReply(key);
      return 'result';
    };
    expect(await locks.withLock(key, work, hold)).toBe('result');
    await (await next.opened).release();
    expect(await keysOf(key)).toEqual([]);
  });

  it('a lost renewal reply does not end the renewals', async () => {
    const { locks, proxy, key } = await start({ watchdogTimeout: 1500 });
    const lock = await locks.acquire(key, hold);
    await proxy.dropNextReply(key);
    await untilRenewed(server, key);
    await untilRenewed(server, key);
    expect(lock.held).toBe(true);
    await lock.release();
    expect(await keysOf(key)).toEqual([]);
  });

  it('a grant that the caller never heard of is released when Redis is back', async () => {
    const { locks, proxy, key } = await start({ storeTimeout: 500 });
    void proxy.dropNextReply(key).then(() => proxy.refuse());
    const error = await failure(locks.acquire(key, { ...hold, waitTime: 0 }));
    expect(error.code).toBe('LOCK_UNAVAILABLE');
    expect(await keysOf(key)).toContain(`lock:${key}`);
    proxy.restore();
    await until(async () => (await keysOf(key)).length === 0);
  });

  it('a renewal that arrives after the release does not bring the lock back', async () => {
    const { locks, proxy, key } = await start();
    const lock = await locks.acquire(key, hold);
    const held = proxy.holdNextRequest(key);
    await lock.extend('1m');
    await lock.release();
    await (
      await held
    )();
    expect(await keysOf(key)).toEqual([]);
  });

  it('a release that arrives late leaves the next holder alone', async () => {
    const { locks, proxy, key } = await start();
    const first = await locks.acquire(key, hold);
    const held = proxy.holdNextRequest(key);
    await first.release();
    const second = await locks.acquire(key, hold);
    await (
      await held
    )();
    expect((await locks.inspect(key))!.holders).toEqual([{ owner: second.owner, count: 1 }]);
  });
});

it('a lost hand-over reply passes the lock on once', async () => {
  const { locks, proxy } = await startBehindProxy(server);
  const key = uniqueKey();
  const takeTurns = (work) => Promise.all([1, 2, 3].map((turn) => locks.withLock(key, () => work(turn))));
  await takeTurns(() => {});
  const results = await takeTurns((turn) => {
    if (turn === 1) void proxy.dropNextReply(key);
    return turn;
  });
  expect(results).toEqual([1, 2, 3]);
  expect(await keysOf(key)).toEqual([]);
});

it('an acquire that arrives after its own release blocks the key for one lease at most', async () => {
  const { locks, rival, proxy } = await startBehindProxy(server, { watchdogTimeout: 1500 });
  const key = uniqueKey();
  const held = proxy.holdNextRequest(key);
  await locks.withLock(key, () => {});
  await (
    await held
  )();
  expect(await server.admin.pttl(`lock:${key}`)).toBeGreaterThan(0);
  expect(await rival.withLock(key, () => 'granted', { waitTime: '5s' })).toBe('granted');
});

it('a release is retried for as long as an unanswered extend may have kept the lock', async () => {
  const { locks, proxy } = await startBehindProxy(server, { watchdogTimeout: 300, storeTimeout: 500 });
  // With the script loaded, the extend needs one request only.
  await until(() =>
    locks.withLock(uniqueKey(), (lock) => lock.extend('1s').then(() => true), { leaseTime: '1m' }),
  );
  const key = uniqueKey();
  const lock = await locks.acquire(key, { leaseTime: 3000 });
  proxy.delayReplies(60_000);
  const extended = failure(lock.extend('10m'));
  await until(async () => (await server.admin.pttl(`lock:${key}`)) > 60_000);
  proxy.refuse();
  await extended;
  await lock.release();
  // Past the lease that was confirmed.
  await sleep(4000);
  proxy.restore();
  await until(async () => (await keysOf(key)).length === 0);
});
