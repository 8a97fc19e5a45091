// A deleted key stands for an evicted one here. full-server.spec.ts has real evictions.
import {
  startCluster,
  startSentinel,
  startShardingProxy,
  startSlotChecker,
} from '../../tooling/redis/index.js';
import { MODES } from '../contract/backends.js';
import { failure, gate, track, uniqueKey, until } from '../support/async.js';
import { describeWithBinary, sharedServer, startConnected } from '../support/faults.js';
import { entriesOf, evict, evicting, makeEvicting, startEvicting } from './support.js';

type Endpoint = [name: string, start: () => Promise<any>, nodesOf: (server) => any[]];

const ENDPOINTS: Endpoint[] = [
  ['one server', startEvicting, (server) => [server]],
  ['Sentinel', startSentinel, (group) => group.nodes.slice(0, 1)],
  ['a Cluster', () => startCluster(evicting()), (cluster) => cluster.nodes],
  ['one address that checks slots', startSlotChecker, (server) => [server]],
  ['a sharding proxy', startShardingProxy, (proxy) => proxy.shards],
];

describeWithBinary.each(ENDPOINTS)('on %s', (_, startServer, nodesOf) => {
  const server = sharedServer(startServer);
  beforeAll(() => makeEvicting(nodesOf(server)));

  async function start() {
    const redis = server.url ?? server.options ?? server.client();
    const [a, b] = await Promise.all([startConnected({ redis }), startConnected({ redis })]);
    const key = uniqueKey();
    const nodes = nodesOf(server);
    return {
      a: a.locks,
      b: b.locks,
      key,
      lose: () => evict(nodes, key),
      entries: () => entriesOf(nodes, key),
    };
  }

  describe.each(MODES)('an evicted lock in mode $mode', ({ mode, hold, rival }) => {
    it('admits no rival of any mode until its holder has ended, who is told', async () => {
      const { a, b, key, lose, entries } = await start();
      const lock = await a.acquire(key, hold);
      await lose();
      for (const other of MODES) expect(await b.tryAcquire(key, other.rival)).toBeNull();
      const waiter = track(b.acquire(key, rival));
      expect(await failure(lock.extend('1m'))).toMatchObject({ reason: 'removed' });
      expect(await a.tryAcquire(key, rival)).toBeNull();
      expect(waiter.settled).toBe(false);
      await lock.release().catch(() => {});
      await (await waiter).release();
      expect(await entries()).toEqual([]);
    });

    it('is shown by explain, and freed by force', async () => {
      const { a, b, key, lose, entries } = await start();
      for (const byOwner of [false, true]) {
        const lock = await a.acquire(key, hold);
        await lose();
        const { owner } = lock;
        expect(await b.explain(key)).toMatchObject({ mode, holders: [{ owner, evicted: true }] });
        const force = () => b.forceRelease(key, byOwner ? { owner } : undefined);
        expect((await Promise.all([force(), force()])).sort()).toEqual([false, true]);
        await failure(lock.extend('1m'));
        expect(await entries()).toEqual([]);
      }
    });

    it('stops a list at that key, and keeps each key of an evicted list', async () => {
      const { a, b, key, lose } = await start();
      await a.acquire([`${key}:b`, `${key}:c`], hold);
      await lose();
      expect(await b.tryAcquire([`${key}:a`, `${key}:b`], rival)).toBeNull();
      expect(await b.tryAcquire(`${key}:c`, rival)).toBeNull();
      expect((await b.acquire(`${key}:a`, rival)).held).toBe(true);
    });
  });
});

describe.each(MODES)('an evicted lock in mode $mode', ({ hold, rival }) => {
  const server = sharedServer(startEvicting);

  async function start() {
    const [a, b] = await Promise.all([1, 2].map(() => startConnected({ redis: server.url })));
    const key = uniqueKey();
    const timeLeft = async () => parseInt((await entriesOf([server], key))[0]!) - Date.now();
    return { a: a!.locks, b: b!.locks, key, timeLeft, lose: () => evict([server], key) };
  }

  it('admits a rival once its lease is over, and not before', async () => {
    const { a, b, key, lose } = await start();
    const askedAt = Date.now();
    await a.acquire(key, { ...hold, leaseTime: 500 });
    await lose();
    await b.acquire(key, rival);
    expect(Date.now() - askedAt).toBeGreaterThanOrEqual(500);
  });

  it('stays closed for as long as it was extended', async () => {
    const { a, key, timeLeft } = await start();
    await (await a.acquire(key, hold)).extend('1h');
    expect(await timeLeft()).toBeGreaterThan(3_000_000);
  });

  it.each(['before', 'after'])('keeps its holdAtLeast if it goes %s the release', async (when) => {
    const { a, b, key, lose, timeLeft } = await start();
    const lock = await a.acquire(key, { ...hold, leaseTime: '1h', holdAtLeast: '1m' });
    if (when === 'before') await lose();
    await lock.release().catch(() => {});
    await lose();
    expect(await b.tryAcquire(key, rival)).toBeNull();
    expect(await timeLeft()).toBeLessThan(61_000);
  });

  it.each(['before', 'after'])('has one holder if it goes %s a hand-over', async (when) => {
    const { a, b, key, lose } = await start();
    const first = await a.acquire(key, hold);
    const next = track(a.acquire(key, rival));
    if (when === 'before') await lose();
    expect(await b.tryAcquire(key, rival)).toBeNull();
    expect(next.settled).toBe(false);
    await first.release().catch(() => {});
    const { owner } = await next;
    await lose();
    expect(await b.tryAcquire(key, rival)).toBeNull();
    expect((await b.inspect(key))!.holders).toEqual([{ owner, count: 1, evicted: true }]);
  });

  it('stays closed for a ticket, for 30 s at most, or until its bearer hears that it is spent', async () => {
    const { a, b, key, lose, timeLeft } = await start();
    const ticket = await (await a.acquire(key, hold)).detach('1h');
    expect(await b.tryAcquire(key, rival)).toBeNull();
    expect(await timeLeft()).toBeGreaterThan(3_000_000);
    await lose();
    expect(await b.tryAcquire(key, rival)).toBeNull();
    expect(await timeLeft()).toBeLessThanOrEqual(30_000);
    expect(await failure(a.resume(ticket))).toMatchObject({ reason: 'spent-ticket' });
    expect(await b.tryAcquire(key, rival)).not.toBeNull();
  });

  it('stays closed for the holder that has resumed it', async () => {
    const { a, b, key, lose } = await start();
    const ticket = await (await a.acquire(key, hold)).detach('1h');
    const lock = await b.resume(ticket);
    await lose();
    await failure(a.resume(ticket));
    expect(await a.tryAcquire(key, rival)).toBeNull();
    await lock.release().catch(() => {});
    expect(await a.tryAcquire(key, rival)).not.toBeNull();
  });

  it('stays closed for many leases while work that ignores its signal runs', async () => {
    const { a, b, key, lose } = await start();
    const [began, end] = [gate<AbortSignal>(), gate()];
    const work = (lock) => (began.open(lock.signal), end.opened);
    const outcome = failure(a.withLock(key, work, { ...hold, watchdogTimeout: 1500 }));
    const signal = await began.opened;
    await lose();
    await until(() => signal.aborted);
    expect(await failure(b.acquire(key, { ...rival, waitTime: 2500 }))).toMatchObject({ code: 'LOCK_BUSY' });
    end.open();
    expect(await outcome).toMatchObject({ reason: 'removed' });
    expect(await b.tryAcquire(key, rival)).not.toBeNull();
  });
});
