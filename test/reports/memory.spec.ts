// When a process reports and what it says, in the test kit.
import { jest } from '@jest/globals';
import { hostname } from 'node:os';
import { DistributedLock } from '../../lib/index.js';
import { MODES } from '../contract/backends.js';
import { failure } from '../support/async.js';
import { times } from '../support/faults.js';
import { formCircle } from './scenarios.js';
import { pass, useFakeTime } from './support.js';

const start = useFakeTime();
const postsOf = (locks) => jest.spyOn(locks.engine.store.board, 'post');

it('gives only the process of a holder, until it has held for a second', async () => {
  const { a, b } = start({ instanceName: '' });
  const { owner } = await a.acquire('k', { name: 'import' });
  await pass(900);
  expect((await b.explain('k'))!.holders).toEqual([
    { owner, count: 1, reported: false, instance: hostname(), pid: process.pid },
  ]);
  await pass(500);
  expect((await b.explain('k'))!.holders).toEqual([
    {
      owner,
      count: 1,
      reported: true,
      instance: hostname(),
      pid: process.pid,
      name: 'import',
      heldFor: 1400,
    },
  ]);
  expect(Object.keys((await b.inspect('k'))!.holders[0]!)).toEqual(['owner', 'count']);
});

it.each([
  [{ leaseTime: '1h' }, 3_598_000],
  [{ watchdogTimeout: '2m' }, 120_000],
  [{ watchdogTimeout: '2m', maxBlockTime: '10m' }, 720_000],
])('lets the report of a hold with %j outlast what a freeze would leave of it', async (options, lasts) => {
  const { a } = start();
  const posts = postsOf(a);
  await a.acquire('k', options);
  await pass(1000);
  const { life } = posts.mock.calls[0]![1] as any;
  expect([life > lasts, life < lasts + 5000]).toEqual([true, true]);
});

it('has no report of a detached lock, and gives null for a free key', async () => {
  const { a, b } = start();
  const lock = await a.acquire('k');
  await pass(1000);
  await lock.detach('1m');
  expect((await b.explain('k'))!.holders).toEqual([{ owner: expect.any(String), count: 1, reported: false }]);
  expect(await b.explain('free')).toBeNull();
});

it('sends nothing for short holds and waits, however long they keep coming, nor while idle', async () => {
  const { a } = start();
  const posts = postsOf(a);
  const work = () => new Promise((resolve) => setTimeout(resolve, 400));
  for (let round = 0; round < 10; round++)
    await Promise.all([a.withLock('k', work), a.withLock('k', work), pass(850)]);
  await pass(2000);
  expect([posts.mock.calls, jest.getTimerCount()]).toEqual([[], 0]);
});

it('takes its report back when the hold ends, and then falls silent', async () => {
  const { a, b } = start();
  const lock = await a.acquire('k');
  await pass(1000);
  expect((await b.overview()).processes).toMatchObject([{ clientId: a.clientId, holds: 1, waits: 0 }]);
  await lock.release();
  const posts = postsOf(a);
  await pass(10_000);
  expect([posts.mock.calls.length, (await b.overview()).processes]).toEqual([1, []]);
});

it('groups waiters by process, name and mode, with the longest wait first', async () => {
  const { a, b, c } = start();
  await a.acquire('k', { mode: 'write' });
  void b.acquire('k', { name: 'one', mode: 'write' });
  await pass(100);
  void b.acquire('k', { name: 'two', mode: 'read' });
  await pass(100);
  void c.acquire('k', { name: 'one', mode: 'write' });
  void b.acquire('k', { name: 'one', mode: 'write' });
  await pass(2800);
  expect((await a.explain('k'))!.waiters).toMatchObject([
    { name: 'one', mode: 'write', count: 2, longestWait: 3000 },
    { name: 'two', mode: 'read', count: 1, longestWait: 2900 },
    { name: 'one', mode: 'write', count: 1, longestWait: 2800 },
  ]);
  expect((await a.overview()).mostAwaited).toEqual([{ key: 'k', waiters: 4, longestWait: 3000 }]);
});

it('gives a free key whose waiters are still reported, without holders', async () => {
  const { kit, a, b } = start();
  const free = kit.makeBusy('k');
  const waiter = a.withLock('k', () => {}, { mode: 'fair' });
  await pass(1000);
  free();
  await waiter;
  expect(await b.explain('k')).toMatchObject({ mode: 'fair', ttl: 0, holders: [], waiters: [{ count: 1 }] });
});

it('cuts the report of many holds, says so, and puts first a key that another process waits for', async () => {
  const { a, b } = start();
  await Promise.all(times(2000, (index) => a.acquire(`k${index}`)));
  void b.acquire('k1999');
  await pass(2600);
  expect(await b.explain('k1999')).toMatchObject({ holders: [{ reported: true }], cut: false });
  expect(await b.explain('k0')).toMatchObject({ holders: [{ reported: true }], cut: false });
  expect(await b.explain('k1000')).toMatchObject({
    holders: [{ reported: false, instance: 'web', pid: process.pid }],
    cut: true,
  });
  const { processes, longestHolds } = await b.overview();
  expect(processes).toContainEqual(expect.objectContaining({ holds: 2000, cut: true }));
  expect(longestHolds).toHaveLength(100);
});

it('bounds a report of long keys and names', async () => {
  const { a } = start();
  const posts = postsOf(a);
  await Promise.all(
    times(300, (index) => a.acquire(String(index).padEnd(4000, 'k'), { name: 'n'.repeat(9000) })),
  );
  await pass(1000);
  expect((posts.mock.calls[0]![1] as any).holds.length).toBeLessThan(100_000);
});

it.each(MODES)('tells a forced $mode holder on a fixed lease within 2 s', async ({ hold }) => {
  const { a, b } = start();
  const [young, old] = ['young', 'old'].map((key) => a.acquire(key, { ...hold, leaseTime: '1h' }));
  const { owner } = await young!;
  expect(await b.forceRelease('young', { owner })).toBe(true);
  await pass(2000);
  expect([(await young!).held, (await old!).held]).toEqual([false, true]);
  await b.forceRelease('old');
  await pass(2000);
  expect((await old!).held).toBe(false);
});

it.each(['the same', 'another'])('tells a holder that an operator in %s process forced it', async (where) => {
  const { a, b, logs } = start();
  const { signal } = await a.acquire('k');
  await (where === 'another' ? b : a).forceRelease('k');
  await pass(3000);
  const line = 'Lock "k": not held any more: an operator forced its release';
  expect([signal.reason.reason, signal.reason.message, logs]).toEqual(['removed', line, [`warn: ${line}`]]);
});

it('counts the forced among losses that share a line', async () => {
  const { a, logs } = start();
  await a.acquire('expires', { leaseTime: 500 });
  await a.acquire('forced');
  await pass(500);
  await a.forceRelease('forced');
  await pass(1000);
  expect(logs).toEqual([expect.stringMatching(/ran out.*1 more .*1 of them forced by an operator/)]);
});

it.each([0, 1100])('names the cause afterwards, if a holder of %d ms finds its loss first', async (age) => {
  const { a, b, logs } = start();
  const lock = await a.acquire('k');
  await pass(age);
  await b.forceRelease('k');
  await failure(lock.release());
  await pass(5000);
  expect(logs.filter((line) => line.includes('operator'))).toEqual([
    'warn: Lock "k": an operator forced its release',
  ]);
});

it('tells apart the methods that share a key template', async () => {
  const { kit, b, logs, deadlocks } = start();
  class Orders {
    @DistributedLock('order:#{0}')
    async pay(_id: number, work: () => Promise<unknown>) {
      await work();
    }
    @DistributedLock('order:#{0}')
    async ship(_id: number) {}
    @DistributedLock('order:#{0}')
    async cancel(_id: number) {}
  }
  const orders = kit.attach(new Orders());
  const soon = () => new Promise((resolve) => setTimeout(resolve, 100));
  const calls = [
    orders.pay(1, async () => (await soon(), await orders.ship(2))),
    orders.pay(2, async () => (await soon(), await orders.cancel(1))),
    orders.ship(1),
  ];
  void Promise.allSettled(calls);
  await pass(5000);

  const name = 'order:#{0}';
  expect(await b.explain('order:1')).toMatchObject({
    holders: [{ name, method: 'Orders.pay' }],
    waiters: ['Orders.ship', 'Orders.cancel'].map((method) => ({ name, method, count: 1 })),
  });
  const seen = await b.overview();
  expect(seen.longestHolds.map(({ method }) => method)).toEqual(['Orders.pay', 'Orders.pay']);
  for (const { circle } of [deadlocks[0], seen.deadlocks[0]])
    expect(circle.map(({ method }) => method).sort()).toEqual(['Orders.cancel', 'Orders.ship']);
  expect(logs.join()).toMatch(/"order:#\{0\}" in "Orders.ship" on "web" \(pid \d+\) waits for "order:2"/);
});

it('counts of a dead process only the holds that last, and no waits', async () => {
  const { a, b } = start();
  await Promise.all(times(10, (at) => a.acquire(`short:${at}`, { leaseTime: '3s' })));
  await a.acquire('long', { leaseTime: '1h' });
  await b.acquire('busy');
  times(25, () => a.acquire('busy').catch(() => {}));
  await pass(1000);
  expect((await b.overview()).processes).toContainEqual(expect.objectContaining({ holds: 11, waits: 25 }));
  a.engine.reporter.close();
  await pass(5000);
  const { processes, longestHolds, mostAwaited } = await b.overview();
  expect(processes.find(({ clientId }) => clientId === a.clientId)).toMatchObject({ holds: 1, waits: 0 });
  expect([longestHolds.map(({ key }) => key).sort(), mostAwaited]).toEqual([['busy', 'long'], []]);
});

it('shows no deadlock that a forced release has ended, though the reports still have it', async () => {
  const { a, b, c } = start();
  const { keys } = formCircle([{ locks: a }, { locks: b }]);
  await pass(5000);
  expect((await c.overview()).deadlocks).toHaveLength(1);
  await c.forceRelease(keys[0]!);
  expect((await c.overview()).deadlocks).toEqual([]);
});

it('goes on after an outage, and logs nothing of its own', async () => {
  const { kit, a, b, logs } = start();
  await a.acquire('k', { leaseTime: '1h' });
  const end = kit.makeUnavailable();
  await pass(3000);
  expect((await failure(b.overview())).code).toBe('LOCK_UNAVAILABLE');
  end();
  await pass(1000);
  expect([(await b.overview()).longestHolds.length, logs]).toEqual([1, []]);
});

it('sends nothing with reports: false, and says once that onDeadlock needs them', async () => {
  const { a, logs } = start({ reports: 'false' as never });
  const posts = postsOf(a);
  for (const key of ['x', 'y']) await a.acquire(key, { onDeadlock: 'throw' });
  await pass(5000);
  expect([posts.mock.calls, logs]).toEqual([[], [expect.stringContaining('reports are off')]]);
});

it.each([
  ['entries that are none', { entries: [null, 7] }, { groups: [null], blocked: [null] }],
  ['entries without fields', { entries: [{}] }, { groups: [{ key: 'k' }], blocked: [{ seen: {} }] }],
  ['no instance', {}, { instance: undefined }],
  ['text for a pid', {}, { pid: '1\n' }],
])('passes over a report with %s', async (_, holds, waits) => {
  const { a, logs } = start();
  await a.acquire('k');
  void a.acquire('k', { mode: 'write' });
  const part = { total: 0, cut: false };
  const group = { key: 'k', mode: 'read', count: 1, longestWait: 1000 };
  const posting = {
    holds: JSON.stringify({ ...part, entries: [], ...holds }),
    waits: JSON.stringify({ ...part, instance: 'z', pid: 1, groups: [group], blocked: [], ...waits }),
    life: 60_000,
  };
  await (a as any).engine.store.board.post('other', posting, []);
  await pass(2000);
  expect(await a.explain('k')).toMatchObject({ holders: [{ reported: true }], waiters: [{ mode: 'write' }] });
  expect(await a.overview()).toMatchObject({ longestHolds: [{ key: 'k' }], mostAwaited: [{ waiters: 1 }] });
  expect(logs).toEqual([]);
});

it.each([
  [{ owner: undefined }],
  [{ owner: null }],
  [{ owner: '' }],
  [{ owner: 7 }],
  [{ ownr: 'x' }],
  ['an owner'],
])('frees nobody when forceRelease is given %j', async (options) => {
  const { a } = start();
  const lock = await a.acquire('k');
  const error = await failure(a.forceRelease('k', options as never));
  expect([error.code, error.message, lock.held]).toEqual([
    'LOCK_USAGE',
    expect.stringContaining('owner'),
    true,
  ]);
});
