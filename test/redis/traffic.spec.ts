// What locks cost Redis, counted in calls rather than timed.
import { startRedis } from '../../tooling/redis/index.js';
import { startLocks } from '../support/apps.js';
import { sleep, uniqueKey, until } from '../support/async.js';

let server;
beforeAll(async () => void (server = await startRedis()));
afterAll(() => server.stop());

async function callsOf(command: string) {
  const stats = await server.admin.info('commandstats');
  return Number(new RegExp(`cmdstat_${command}:calls=(\\d+)`).exec(stats)?.[1] ?? 0);
}

async function countCalls(command: string, work: () => Promise<unknown>) {
  const before = await callsOf(command);
  await work();
  return (await callsOf(command)) - before;
}

const listenersOf = async (key) =>
  (await server.admin.pubsub('NUMSUB', `redisson_lock__channel:{lock:${key}}`))[1];
const times = <T>(length: number, make: () => T) => Array.from({ length }, make);

it('sends the operations of one tick in a few calls, and subscribes to nothing while nobody waits', async () => {
  const locks = await startLocks({ redis: server.url });
  const work = () => Promise.all(times(1000, () => locks.withLock(uniqueKey(), () => {})));
  expect(await countCalls('evalsha', work)).toBeLessThan(100);
  expect(await callsOf('subscribe')).toBe(0);
});

it('renews many locks in a few calls', async () => {
  const locks = await startLocks({ redis: server.url, watchdogTimeout: '3s' });
  await Promise.all(times(2000, () => locks.acquire(uniqueKey())));
  const expiries = await callsOf('pexpire');
  const round = () => until(async () => (await callsOf('pexpire')) >= expiries + 2000);
  expect(await countCalls('evalsha', round)).toBeLessThan(200);
});

it('lets one caller per process ask for a busy key, and serves the rest in order', async () => {
  const [a, b] = [await startLocks({ redis: server.url }), await startLocks({ redis: server.url })];
  const [key, served] = [uniqueKey(), [] as number[]];
  const lock = await a.acquire(key);
  let waiters;
  const lineUp = async () => {
    waiters = Array.from({ length: 500 }, (_, place) => b.withLock(key, () => served.push(place)));
    await until(() => listenersOf(key));
  };
  expect(await countCalls('hrandfield', lineUp)).toBeLessThan(50);
  await lock.release();
  await Promise.all(waiters);
  expect(served).toEqual([...Array(500).keys()]);
  await until(async () => (await listenersOf(key)) === 0);
});

it('stops handing a lock on inside a process when another waits', async () => {
  const [a, b] = [await startLocks({ redis: server.url }), await startLocks({ redis: server.url })];
  const key = uniqueKey();
  const first = await a.acquire(key);
  let grantsAhead = 0;
  const crowd = times(1000, () => a.withLock(key, () => grantsAhead++));
  const outsider = b.withLock(key, () => grantsAhead);
  await until(() => listenersOf(key));
  await first.release();
  expect(await outsider).toBeLessThan(1000);
  await Promise.all(crowd);
});

it('wakes a waiter by the message, long before it would ask again', async () => {
  const [a, b] = [await startLocks({ redis: server.url }), await startLocks({ redis: server.url })];
  const outcomes: string[] = [];
  for (const key of times(7, uniqueKey)) {
    const lock = await a.acquire(key);
    const waiter = b.withLock(key, () => 'message');
    await until(() => listenersOf(key));
    await sleep(20);
    await lock.release();
    outcomes.push(await Promise.race([waiter, sleep(700, 'poll')]));
    await waiter;
  }
  expect(outcomes.filter((outcome) => outcome === 'message').length).toBeGreaterThan(3);
});

it('stops renewing after the release', async () => {
  const locks = await startLocks({ redis: server.url, watchdogTimeout: 900 });
  await locks.withLock(uniqueKey(), () => {});
  expect(await countCalls('evalsha', () => sleep(700))).toBe(0);
});

it('spends the same on each of many nested reads, and renews them all', async () => {
  const locks = await startLocks({ redis: server.url });
  const [key, read] = [uniqueKey(), { mode: 'read' } as const];
  const lock = await locks.acquire(key, read);
  const commands = async () => (await callsOf('set')) + (await callsOf('pttl'));
  const before = await commands();
  const nested = await lock.run(() => Promise.all(times(300, () => locks.acquire(key, read))));
  await lock.extend('10m');
  expect(await server.admin.pttl(`{lock:${key}}:${lock.owner}:rwlock_timeout:301`)).toBeGreaterThan(500_000);
  await Promise.all(nested.map((each) => each.release()));
  expect((await commands()) - before).toBeLessThan(300 * 20);
});

it('looks through a full semaphore once per batch, not once per caller', async () => {
  const locks = await startLocks({ redis: server.url });
  const key = uniqueKey();
  const tries = () =>
    Promise.all(times(1000, () => locks.tryAcquire(key, { mode: 'semaphore', permits: 10 })));
  expect(await countCalls('hgetall', tries)).toBeLessThan(50);
});

it('gives each operation of a batch its own arguments, whichever of them differ', async () => {
  const locks = await startLocks({ redis: server.url, shutdownTimeout: 0 });
  for (const minutes of [
    [10, 10, 10],
    [10, 20, 10],
    [30, 10, 10],
  ]) {
    const held = await Promise.all(minutes.map((m) => locks.acquire(uniqueKey(), { leaseTime: `${m}m` })));
    const stored = await Promise.all(held.map(({ key }) => locks.inspect(key)));
    expect(stored.map(({ ttl }) => Math.round(ttl / 60_000))).toEqual(minutes);
    expect(stored.map(({ holders }) => holders[0].owner)).toEqual(held.map(({ owner }) => owner));
  }
});
