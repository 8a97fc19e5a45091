// What reports promise on every store. Each scenario has to sit out a report or three, so they all run side by side.
import type { LockOptions, LockService } from '../../lib/index.js';
import { MODES } from '../contract/backends.js';
import { aborted, gate, track, uniqueKey, until } from '../support/async.js';

export const eventually = <T>(find: () => T) =>
  until(find, { timeout: 20_000 }) as Promise<NonNullable<Awaited<T>>>;

export function untilExplained(locks: LockService, key: string, test = (seen) => seen.holders[0]?.reported) {
  return eventually(async () => {
    const seen = await locks.explain(key);
    return seen && test(seen) ? seen : undefined;
  });
}

/** Each party takes its key, and once all have, asks for the next one's. Gives what becomes of each. */
export function formCircle(parties: { locks: LockService; hold?: LockOptions; want?: LockOptions }[]) {
  const keys = parties.map(() => uniqueKey());
  const allHold = gate();
  let holding = 0;
  const outcomes = parties.map(({ locks, hold, want }, at) => {
    const work = async () => {
      if (++holding === parties.length) allHold.open();
      await allHold.opened;
      return locks.withLock(keys[(at + 1) % keys.length]!, () => 'done', { name: `party ${at}`, ...want });
    };
    return track(locks.withLock(keys[at]!, work, hold).catch((error) => error.code as string));
  });
  return { keys, outcomes };
}

async function explainsAndForces(a: LockService, b: LockService, { mode, hold, rival }) {
  const key = uniqueKey('ключ {odd');
  const lock = await a.acquire(key, { ...hold, name: 'import', leaseTime: '10m' });
  const { owner } = lock;
  const waiters = [1, 2].map(() => b.withLock(key, () => 'in', { ...rival, name: 'export' }));

  const seen = await untilExplained(b, key, (now) => now.holders[0]?.reported && now.waiters[0]?.count === 2);
  const long = { asymmetricMatch: (time: number) => time >= 900 && time < 60_000 };
  expect(seen).toEqual({
    key,
    mode,
    ttl: expect.any(Number),
    holders: [
      { owner, count: 1, reported: true, instance: 'a', pid: process.pid, name: 'import', heldFor: long },
    ],
    waiters: [
      {
        instance: 'b',
        pid: process.pid,
        name: 'export',
        mode: rival.mode ?? 'exclusive',
        count: 2,
        longestWait: long,
      },
    ],
    cut: false,
  });
  const { processes, longestHolds, mostAwaited } = await b.overview();
  expect(processes).toContainEqual(
    expect.objectContaining({ clientId: a.clientId, instance: 'a', cut: false }),
  );
  expect(longestHolds).toContainEqual(
    expect.objectContaining({ key, mode, owner, name: 'import', waiters: 2 }),
  );
  expect(mostAwaited).toContainEqual({ key, waiters: 2, longestWait: long });

  expect(await b.forceRelease(key, { owner: `${owner}0` })).toBe(false);
  expect(await b.forceRelease(key, { owner })).toBe(true);
  expect(await Promise.all(waiters)).toEqual(['in', 'in']);
  expect((await aborted(lock.signal)).reason).toBe('removed');

  const successor = await b.acquire(key, hold);
  expect(await a.forceRelease(key, { owner })).toBe(false);
  await successor.release();
}

async function forcesOneOfSeveral(a: LockService, b: LockService, options: LockOptions) {
  const key = uniqueKey();
  const [forced, spared] = [await a.acquire(key, options), await a.acquire(key, options)];
  const waiter = options.permits ? b.withLock(key, () => 'in', options) : 'in';
  // Still too young for a report, so the notice has to wait for the first.
  expect(await b.forceRelease(key, { owner: forced.owner })).toBe(true);
  expect(await waiter).toBe('in');
  expect(await b.forceRelease(key, { owner: forced.owner })).toBe(false);
  expect((await b.inspect(key))!.holders).toEqual([{ owner: spared.owner, count: 1 }]);
  expect((await aborted(forced.signal)).reason).toBe('removed');
  await spared.release();
}

async function breaksACircle(a: LockService, b: LockService, { hold, rival }) {
  const want = { ...rival, onDeadlock: 'throw' };
  const { outcomes } = formCircle([a, b].map((locks) => ({ locks, hold, want })));
  expect((await Promise.all(outcomes)).sort()).toEqual(['LOCK_DEADLOCK', 'done']);
}

async function namesACircle(a: LockService, b: LockService) {
  const cancel = new AbortController();
  const events: any[] = [];
  for (const locks of [a, b])
    locks.events$.subscribe((event) => event.type === 'deadlock' && events.push(event));
  const { keys, outcomes } = formCircle([a, b].map((locks) => ({ locks, want: { signal: cancel.signal } })));
  const own = () => events.filter(({ key }) => keys.includes(key));
  await eventually(() => own().length === 2);
  const waits = [
    { key: keys[1], instance: 'a', name: 'party 0' },
    { key: keys[0], instance: 'b', name: 'party 1' },
  ];
  expect(own().find(({ key }) => key === keys[1]).circle).toMatchObject(waits);
  const { deadlocks } = await a.overview();
  const { circle } = deadlocks.find((each) => keys.includes(each.circle[0]!.key))!;
  expect(circle.toSorted((x, y) => x.instance.localeCompare(y.instance))).toMatchObject(waits);
  expect(outcomes.map(({ settled }) => settled)).toEqual([false, false]);
  cancel.abort();
  await Promise.all(outcomes);
}

/** The two services must have the instance names `a` and `b`. */
export async function useReports(a: LockService, b: LockService) {
  await Promise.all([
    ...MODES.map((modes) => explainsAndForces(a, b, modes)),
    ...MODES.map((modes) => breaksACircle(a, b, modes)),
    forcesOneOfSeveral(a, b, { mode: 'read', leaseTime: '10m' }),
    forcesOneOfSeveral(a, b, { mode: 'semaphore', permits: 4, weight: 2, leaseTime: '10m' }),
    namesACircle(a, b),
  ]);
}
