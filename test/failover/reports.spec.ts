import { startRedis } from '../../tooling/redis/index.js';
import { eventually, formCircle, untilExplained } from '../reports/scenarios.js';
import { startReplicaApp } from '../support/apps.js';
import { aborted } from '../support/async.js';
import { stopAfterTest } from '../support/faults.js';
import { LEASE, ROSTER, skipPause, startMember } from './support.js';

const THROWS = { onDeadlock: 'throw', waitTime: '30s' } as const;

it('waits in a pause are shown, and are no deadlock', async () => {
  const server = await stopAfterTest(startRedis());
  const { locks } = await startMember(server.url, [server], THROWS);
  const outer = await Promise.all(['x', 'y'].map((key) => locks.acquire(key)));
  await server.admin.del(ROSTER);
  // A process that joins now finds no roster, and begins the pause.
  const other = await startReplicaApp({ redis: server.url, safeFailover: LEASE, ...THROWS });
  await eventually(() => other.locks.withLock('p', () => false, { waitTime: 0 }).catch(() => true));
  const waits = [
    ...outer.map((lock, at) => lock.run(() => locks.withLock(`free ${at}`, () => 'in'))),
    other.locks.withLock('z', () => 'in', { mode: 'write' }),
    other.locks.withLock('z', () => 'in', { mode: 'read' }),
  ];
  const seen = await untilExplained(locks, 'z', ({ waiters }) => waiters[0]?.longestWait > 2600);
  expect([seen.holders, (await locks.overview()).deadlocks]).toEqual([[], []]);
  await skipPause([server]);
  expect(await Promise.all(waits)).toEqual(['in', 'in', 'in', 'in']);
});

it('a circle has one victim, and a forced holder hears', async () => {
  const server = await stopAfterTest(startRedis());
  const [a, b] = [
    await startMember(server.url, [server], THROWS),
    await startMember(server.url, [server], THROWS),
  ];
  const { outcomes } = formCircle([a, b]);
  const lock = await a.locks.acquire('k', { leaseTime: '10m' });
  expect(await b.locks.forceRelease('k', { owner: lock.owner })).toBe(true);
  expect((await aborted(lock.signal)).reason).toBe('removed');
  expect((await Promise.all(outcomes)).sort()).toEqual(['LOCK_DEADLOCK', 'done']);
});
