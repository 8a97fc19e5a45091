// The stored format of reports. Replicas of different releases read each other's, so it may only be added to.
import { parseOptions } from '../../lib/lock/options.js';
import { formCircle, eventually, untilExplained } from '../reports/scenarios.js';
import { sharedServer, startConnected } from '../support/faults.js';

const server = sharedServer();
const NUMBER = expect.any(Number);
beforeEach(() => server.admin.flushall());

it('keeps reports in three hashes that expire, and notices in a fourth', async () => {
  const redis = server.admin;
  const { locks } = await startConnected({ redis: server.url, instanceName: 'web' });
  const { locks: operator } = await startConnected({ redis: server.url });
  const name = (part: string) => `redisson_lock_reports:{lock:reports}:${part}`;
  const partOf = async (part: string) => JSON.parse(await redis.hget(name(part), locks.clientId));
  const { keys } = formCircle([{ locks, hold: { name: 'outer' } }, { locks }]);
  await eventually(async () => (await partOf('waits')).blocked.filter(({ seen }) => seen).length === 2);

  const [{ owner }] = (await locks.inspect(keys[0]!))!.holders as any;
  const mode = 'exclusive';
  expect(await redis.hgetall(name('times'))).toEqual({
    [locks.clientId]: expect.stringMatching(/^\d{13} \d{13}$/),
  });
  expect(await partOf('holds')).toEqual({
    total: 2,
    cut: false,
    entries: expect.arrayContaining([{ key: keys[0], owner, mode, name: 'outer', heldFor: NUMBER }]),
  });
  const wait = { key: keys[1], mode, name: 'party 0' };
  const holds = [{ key: keys[0], owner, mode, weight: 1 }];
  const seen = { at: NUMBER, since: NUMBER };
  expect(await partOf('waits')).toEqual({
    instance: 'web',
    pid: process.pid,
    total: 2,
    cut: false,
    groups: expect.arrayContaining([{ ...wait, count: 1, longestWait: NUMBER }]),
    blocked: expect.arrayContaining([
      { ...wait, id: NUMBER, permits: 0, weight: 1, throws: false, holds, seen },
    ]),
  });
  for (const part of ['times', 'holds', 'waits'])
    expect(await redis.pttl(name(part))).toBeGreaterThan(25_000);

  // A notice stays until the second report after it.
  await operator.forceRelease(keys[0]!, { owner });
  const notices = name(`notices:${locks.clientId}`);
  const [fields, ttl] = await Promise.all([redis.hgetall(notices), redis.pttl(notices)]);
  expect([fields, ttl > 0]).toEqual([{ [`${owner} ${keys[0]}`]: '' }, true]);
});

it('adds the method to each hold, group and blocked wait that has one', async () => {
  const { locks } = await startConnected({ redis: server.url });
  const take = (key: string, method: string) =>
    locks.engine.acquire([key], { ...parseOptions({ mode: 'write' }, key), method }, 'throw');
  await take('k', 'Orders.pay');
  take('k', 'Orders.ship').catch(() => {});
  await untilExplained(locks, 'k', ({ waiters }) => waiters.length > 0);
  const partOf = async (part: string) =>
    JSON.parse(await server.admin.hget(`redisson_lock_reports:{lock:reports}:${part}`, locks.clientId));
  const waits = [{ method: 'Orders.ship' }];
  expect(await partOf('holds')).toMatchObject({ entries: [{ method: 'Orders.pay' }] });
  expect(await partOf('waits')).toMatchObject({ groups: waits, blocked: waits });
});

it('ends their names in a byte that no key has, where a key could be named the same', async () => {
  const { locks } = await startConnected({ redis: server.url, keyPrefix: '', safeFailover: false });
  const names = ['holds', 'times', 'waits'].map((part) => `redisson_lock_reports:{reports}:${part}`);
  const lock = await locks.acquire(names);
  await untilExplained(locks, names[0]!);
  const stored = (await server.admin.keysBuffer('*')).map((key) => key.toString('latin1'));
  expect(stored.sort()).toEqual(names.flatMap((name) => [name, `${name}\xff`]));
  await lock.release();
});
