import { startCluster, startRedis } from '../../tooling/redis/index.js';
import { describeWithBinary, stopAfterTest, times } from '../support/faults.js';
import { block, COVERED } from '../thread/support.js';
import { changeIdentity, skipPause, startDefault, startMember, untilState } from './support.js';

const SHORT = { safeFailover: 1500 };
const PAST_THE_MEMBERSHIP = 2000;

it('a block past the membership loses every hold at once, whatever its leaseTime', async () => {
  const server = await stopAfterTest(startRedis());
  const { locks } = await startMember(server.url, [server], SHORT);
  const [first, second] = await Promise.all(['a', 'b'].map((key) => locks.acquire(key, { leaseTime: '1m' })));
  let seenByListener;
  first.signal.addEventListener('abort', () => (seenByListener = second.held));
  block(PAST_THE_MEMBERSHIP);
  expect(first.held).toBe(false);
  expect(seenByListener).toBe(false);
  expect(second.signal.reason.reason).toBe('not-renewed');
  await locks.withLock('c', () => {});
});

describeWithBinary('with maxBlockTime', () => {
  it.each([
    ['a server', startRedis],
    ['a Cluster', startCluster],
  ])('the thread keeps the membership and the locks on %s', async (_, start: () => Promise<any>) => {
    const server = await stopAfterTest(start());
    const { locks } = await startMember(
      server.url ?? server.client({ lazyConnect: true }),
      server.nodes ?? [server],
      SHORT,
    );
    const keys = times(12, (at) => `key:${at}`);
    const work = (lock) => {
      block(PAST_THE_MEMBERSHIP);
      return lock.held;
    };
    expect(await locks.withLock(keys, work, COVERED)).toBe(true);
  });

  it('the thread renews on a new master once the main thread has recovered there', async () => {
    const server = await stopAfterTest(startRedis());
    const { locks } = await startMember(server.url, [server], { safeFailover: '10m' });
    const lock = await locks.acquire('a', { ...COVERED, watchdogTimeout: 2000 });
    await changeIdentity(server).del('lock:a').exec();
    await Promise.all([lock.extend(1), untilState(server, 'young').then(() => skipPause([server]))]);
    block(2500);
    expect(lock.held).toBe(true);
    expect(await server.admin.hexists('lock:a', lock.owner)).toBe(1);
  });

  it('the thread renews nothing on a new master that the main thread has not met', async () => {
    const server = await stopAfterTest(startRedis());
    const { locks } = await startMember(server.url, [server], { safeFailover: '10m' });
    const lock = await locks.acquire('a', COVERED);
    // It is written to the socket before the block begins.
    const changed = changeIdentity(server).exec();
    block(COVERED.watchdogTimeout * 2);
    expect(lock.held).toBe(false);
    await changed;
  });

  it('by default, the thread renews on a new master that has the lock', async () => {
    const server = await stopAfterTest(startRedis());
    const { locks } = await startDefault(server.url, [server]);
    const lock = await locks.acquire('a', COVERED);
    const changed = changeIdentity(server).exec();
    block(COVERED.watchdogTimeout * 2);
    expect(lock.held).toBe(true);
    await changed;
  });

  it('by default, a lock that the thread finds missing is written again, and covered as before', async () => {
    const server = await stopAfterTest(startRedis());
    const { locks } = await startDefault(server.url, [server]);
    const lock = await locks.acquire('a', { ...COVERED, watchdogTimeout: 3000 });
    // The main thread's own lease ends in this block, and the thread's does not.
    block(3100);
    const changed = changeIdentity(server).del('lock:a').exec();
    block(1300);
    expect(lock.signal.reason.reason).toBe('removed');
    await changed;
    await locks.withLock('b', () => {});
    block(6000);
    expect(await server.admin.hexists('lock:a', lock.owner)).toBe(1);
  });
});
