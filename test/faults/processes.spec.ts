// Holders and waiters that are killed or paused by real signals.
import { MODES } from '../contract/backends.js';
import { startAppProcess } from '../support/app-process.js';
import { failure, track, uniqueKey, until } from '../support/async.js';
import { sharedServer, startConnected, timed, untilListening, untilRenewed } from '../support/faults.js';

const LEASE = 2000;
const server = sharedServer();

async function start() {
  const { locks } = await startConnected({ redis: server.url, watchdogTimeout: LEASE });
  const redis = { host: server.host, port: server.port };
  return { locks, other: await startAppProcess({ redis, watchdogTimeout: LEASE, fencing: true }) };
}

async function holdInEveryMode(other) {
  const cases = MODES.map((modes) => ({ ...modes, key: uniqueKey() }));
  const grants = await Promise.all(cases.map(({ key, hold }) => other.ask('acquire', key, hold)));
  await untilRenewed(server, cases[0]!.key);
  return cases.map((held, index) => ({ ...held, ...grants[index] }));
}

it('a killed holder frees locks of every mode within one lease', async () => {
  const { locks, other } = await start();
  const held = await holdInEveryMode(other);
  const waiting = held.map(({ key, rival }) => track(locks.acquire(key, rival)));
  for (const { key } of held) await untilListening(server, key);
  expect(waiting.filter(({ settled }) => settled)).toEqual([]);
  await other.kill();
  expect((await timed(() => Promise.all(waiting))).time).toBeLessThan(LEASE + 1000);
});

it('a paused holder knows of its loss as soon as it wakes, and leaves the next holder alone', async () => {
  const { locks, other } = await start();
  const held = await holdInEveryMode(other);
  other.signal('SIGSTOP');
  const next = await Promise.all(
    held.map(({ key, rival }) => locks.acquire(key, { ...rival, ...(!rival.permits && { fencing: true }) })),
  );
  const beliefs = held.map(({ key }) => other.ask('isHeld', key));
  other.signal('SIGCONT');
  expect(await Promise.all(beliefs)).toEqual(held.map(() => false));
  for (const [index, { key, token }] of held.entries()) {
    expect(await failure(other.ask('release', key))).toMatchObject({
      code: 'LOCK_LOST',
      reason: 'not-renewed',
    });
    expect((await locks.inspect(key))!.holders).toEqual([{ owner: next[index]!.owner, count: 1 }]);
    if (token) expect(next[index]!.fencingToken).toBeGreaterThan(token);
  }
});

it('a live reader or permit holder does not keep a dead one alive', async () => {
  const { locks, other } = await start();
  const shared = [{ mode: 'read' }, { mode: 'semaphore', permits: 2 }] as const;
  const live = await Promise.all(shared.map((options) => locks.acquire(uniqueKey(), options)));
  await Promise.all(shared.map((options, index) => other.ask('acquire', live[index]!.key, options)));
  expect(await locks.tryAcquire(live[1]!.key, shared[1])).toBeNull();
  await other.kill();
  for (const { key } of live) await until(async () => (await locks.inspect(key))!.holders.length === 1);
  expect(await locks.tryAcquire(live[1]!.key, shared[1])).not.toBeNull();
  await live[0]!.release();
  expect(await locks.tryAcquire(live[0]!.key, { mode: 'write' })).not.toBeNull();
});

// One test, as each case has to sit out the time after which a waiter counts as dead.
it('dead waiters are dropped within 10 s, and live ones keep their place', async () => {
  const { locks, other } = await start();
  const { locks: rival } = await startConnected({ redis: server.url });
  const [fair, read, write, lively, deserted] = [
    uniqueKey(),
    uniqueKey(),
    uniqueKey(),
    uniqueKey(),
    uniqueKey(),
  ];
  const FAIR = { mode: 'fair' } as const;
  const queueOf = (key: string) => server.admin.lrange(`redisson_lock_queue:{lock:${key}}`, 0, -1);
  const untilQueued = (key: string, length: number) =>
    until(async () => (await queueOf(key)).length === length);
  const take = (key, mode) => locks.acquire(key, { mode, leaseTime: '1m' });

  const livelyHolder = await take(lively, 'fair');
  const first = track(rival.acquire(lively, FAIR));
  await untilQueued(lively, 1);
  const second = track(locks.acquire(lively, FAIR));
  await untilQueued(lively, 2);
  const last = track(rival.acquire(lively, FAIR));
  await untilQueued(lively, 3);

  const holders = await Promise.all([take(fair, 'fair'), take(write, 'write'), take(deserted, 'fair')]);
  await take(read, 'read');
  for (const [key, mode] of [
    [fair, 'fair'],
    [fair, 'fair'],
    [deserted, 'fair'],
    [read, 'write'],
    [write, 'read'],
  ]) {
    void other.ask('acquire', key, { mode });
    await untilListening(server, key!);
  }
  await other.kill();
  for (const holder of holders) await holder.release();
  expect(await rival.tryAcquire(fair, FAIR)).toBeNull();
  expect(await rival.tryAcquire(read, { mode: 'read' })).toBeNull();

  const pastTheDead = [
    rival.acquire(fair, FAIR),
    rival.acquire(read, { mode: 'read' }),
    rival.acquire(write, { mode: 'write' }),
  ];
  expect((await timed(() => Promise.all(pastTheDead))).time).toBeLessThan(10_000);
  await until(async () => (await server.admin.keys(`*${deserted}*`)).length === 0);

  await livelyHolder.release();
  for (const [index, waiter] of [first, second, last].entries()) {
    const lock = await Promise.race([first, second, last].slice(index));
    expect(waiter.settled).toBe(true);
    await lock.release();
  }
});
