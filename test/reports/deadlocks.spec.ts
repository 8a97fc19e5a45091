// What is a circle, and what is not. The other stores get one of each mode in scenarios.ts.
import { jest } from '@jest/globals';
import fc from 'fast-check';
import { LockDeadlockError, type LockOptions, type LockService } from '../../lib/index.js';
import { times } from '../support/faults.js';
import { formCircle } from './scenarios.js';
import { pass, useFakeTime } from './support.js';

const start = useFakeTime();
const THROWS = { onDeadlock: 'throw' } as const;
const after = (time: number) => new Promise((resolve) => setTimeout(resolve, time));

/** What has become of the work so far. */
function watch(work: Promise<unknown>) {
  const outcome = { is: 'waiting' };
  work.then(
    () => (outcome.is = 'done'),
    (error) => (outcome.is = error instanceof LockDeadlockError ? 'victim' : String(error)),
  );
  return outcome;
}

type Step = string | [string, LockOptions];
const take = (locks: LockService, step: Step, work: () => unknown) =>
  typeof step === 'string' ? locks.withLock(step, work) : locks.withLock(step[0], work, step[1]);

/** Takes one lock at once, and asks inside it for another at the given time. */
const nest = (locks: LockService, held: Step, at: number, wanted: Step) =>
  watch(take(locks, held, () => after(at).then(() => take(locks, wanted, () => {}))));

async function within5s(...outcomes: { is: string }[]) {
  await pass(5000);
  return outcomes.map(({ is }) => is);
}

it('names a circle once, within 5 s, and changes nothing else', async () => {
  const { a, deadlocks, logs } = start();
  const waits = [nest(a, 'x', 10, ['y', { name: 'pay' }]), nest(a, 'y', 20, ['x', { name: 'ship\n' }])];
  await pass(5000);
  const where = { instance: 'web', pid: process.pid, mode: 'exclusive', waitedFor: expect.any(Number) };
  const circle = [
    { ...where, key: 'x', name: 'ship\n' },
    { ...where, key: 'y', name: 'pay' },
  ];
  expect(deadlocks).toEqual([
    { type: 'deadlock', key: 'x', keys: ['x'], mode: 'exclusive', name: 'ship\n', circle },
  ]);
  expect(await within5s(...waits)).toEqual(['waiting', 'waiting']);
  expect((await a.overview()).deadlocks).toEqual([{ circle }]);
  expect(logs).toEqual([
    expect.stringMatching(/^warn: .*suspected.*"ship\\n" on "web".*"x"; "pay" on "web".*"y"$/),
  ]);
  expect(deadlocks).toHaveLength(1);
});

it('waits for a second report of the same waits', async () => {
  const { a, deadlocks } = start();
  const ending = { waitTime: 1600 };
  nest(a, 'x', 10, ['y', ending]);
  nest(a, 'y', 10, ['x', ending]);
  await pass(1100);
  expect((await a.overview()).mostAwaited).toHaveLength(2);
  await pass(5000);
  expect(deadlocks).toEqual([]);
});

it('tells each process in the circle, and none that only waits behind it', async () => {
  const { a, b, c, deadlocks } = start();
  nest(a, 'x', 10, 'y');
  nest(b, 'y', 20, 'x');
  nest(c, 'z', 30, 'x');
  await pass(20_000);
  expect(deadlocks.map(({ circle }) => circle.map(({ key }) => key).join('')).sort()).toEqual(['xy', 'yx']);
});

it('fails the youngest wait in the circle, and not a younger one behind it', async () => {
  const { a, b, c } = start(THROWS);
  const waits = [nest(a, 'x', 10, 'y'), nest(b, 'y', 30, 'z'), nest(c, 'z', 20, 'x'), nest(c, 'w', 40, 'x')];
  expect(await within5s(...waits)).toEqual(['done', 'victim', 'done', 'done']);
});

it('fails only a wait that allows it, by the call or by the module', async () => {
  const [plain, strict] = [start(), start(THROWS)];
  const byCall = [nest(plain.a, 'x', 10, ['y', THROWS]), nest(plain.b, 'y', 20, 'x')];
  const optedOut = [nest(strict.a, 'x', 10, 'y'), nest(strict.b, 'y', 20, ['x', { onDeadlock: 'wait' }])];
  expect(await within5s(...byCall, ...optedOut)).toEqual(['victim', 'done', 'victim', 'done']);
});

it('has exactly one victim, however the parties are spread and their reports fall', () => {
  const party = fc.record({ replica: fc.nat(2), mode: fc.constantFrom('exclusive', 'fair', 'write') });
  const phases = fc.array(fc.nat(750), { minLength: 3, maxLength: 3 });
  const property = fc.asyncProperty(
    fc.array(party, { minLength: 2, maxLength: 6 }),
    phases,
    async (parties, gaps) => {
      const { a, b, c } = start(THROWS);
      const replicas = [a, b, c];
      for (const [at, locks] of replicas.entries())
        await locks.acquire(`phase ${at}`).then(() => pass(gaps[at]!));
      const { outcomes } = formCircle(
        parties.map(({ replica, mode }, at) => ({
          locks: replicas[replica]!,
          hold: { mode },
          want: { mode: parties[(at + 1) % parties.length]!.mode },
        })),
      );
      await pass(5000);
      expect(outcomes.every(({ settled }) => settled)).toBe(true);
      expect((await Promise.all(outcomes)).filter((outcome) => outcome !== 'done')).toEqual([
        'LOCK_DEADLOCK',
      ]);
    },
  );
  return fc.assert(property, { seed: 1, numRuns: 15 });
});

it('escapes what could steer a terminal or break the line', async () => {
  const { a, logs } = start({ instanceName: 'web\u009b' });
  nest(a, 'x\u2028x', 10, ['y', { name: '\u202epay' }]);
  nest(a, 'y', 20, 'x\u2028x');
  await pass(5000);
  expect(logs).toEqual([expect.stringMatching(/^[ -~]*\\u2028[ -~]*$/)]);
});

describe('many calls that wait for one key under the same holds', () => {
  const fanOut = (locks: LockService) =>
    locks.withLock('x', async () => {
      await after(20);
      return Promise.allSettled(times(120, () => locks.withLock('y', () => {})));
    });

  it('are one circle, which hides no other', async () => {
    const { a, b, c, logs } = start();
    void fanOut(a);
    nest(b, 'y', 10, 'x');
    nest(c, 'p', 30, 'q');
    nest(c, 'q', 40, 'p');
    await pass(5000);
    const { deadlocks } = await c.overview();
    expect(deadlocks.map(({ circle }) => circle.map(({ key }) => key).join(''))).toEqual(['yx', 'pq']);
    expect(logs).toHaveLength(3);
  });

  it('all fail in time if they are the youngest', async () => {
    const { a, b } = start(THROWS);
    const [many, one] = [fanOut(a), nest(b, 'y', 10, 'x')];
    await pass(3000);
    expect(one.is).toBe('done');
    expect((await many).filter(({ status }) => status === 'rejected')).toHaveLength(120);
  });
});

it('names a circle through a large scope once, while others come and go at its keys', async () => {
  const { a, b, c, logs } = start();
  void a.scope(async () => {
    for (const key of [...times(40, (index) => `k${index}`), 'x']) await a.withLock(key, () => {});
    await after(10);
    await a.withLock('y', () => {}, { onDeadlock: 'wait' });
  });
  nest(b, 'y', 20, 'x');
  for (let at = 0; at < 30; at++)
    void after(1 + at * 400).then(() => c.tryAcquire(`k${at}`, { waitTime: 2000 }));
  await pass(5000);
  expect(logs).toHaveLength(2);
  await pass(15_000);
  expect(logs).toHaveLength(2);
});

it.each([-20_000, 20_000])("fails the youngest after the store's clock has jumped by %d ms", async (jump) => {
  const { a, b, deadlocks } = start(THROWS);
  const { board } = (a as any).engine.store;
  const [older, younger] = [nest(a, 'x', 10, 'y'), nest(b, 'y', 3000, 'x')];
  await pass(2900);
  const begin = board.begin.bind(board);
  jest.spyOn(board, 'begin').mockImplementation(() => begin() + jump);
  expect(await within5s(older, younger)).toEqual(['done', 'victim']);
  expect(deadlocks[0].circle.map(({ waitedFor }) => waitedFor > 0 && waitedFor < 8000)).toEqual([true, true]);
});

describe('a circle', () => {
  it('through the locks that scopes keep, however many', async () => {
    const { a, b } = start(THROWS);
    const inScope = (locks, first: string, at: number, second: string) =>
      watch(
        locks.scope(async () => {
          for (const key of [...times(40, (index) => `${first}${index}`), first])
            await locks.withLock(key, () => {});
          await after(at);
          await locks.withLock(second, () => {});
        }),
      );
    expect(await within5s(inScope(a, 'x', 10, 'y'), inScope(b, 'y', 20, 'x'))).toEqual(['done', 'victim']);
  });

  it('through the first keys of a list', async () => {
    const { a, b } = start(THROWS);
    const nested = nest(a, 'y', 10, 'x');
    await pass(5);
    expect(await within5s(watch(b.withLock(['x', 'y'], () => {})), nested)).toEqual(['done', 'victim']);
  });

  it('through a writer that holds a reader back', async () => {
    const { a, b, c } = start(THROWS);
    const read: Step = ['doc', { mode: 'read' }];
    const [reader, held] = [nest(a, read, 10, 'x'), nest(b, 'x', 30, read)];
    await pass(20);
    const writer = watch(c.withLock('doc', () => {}, { mode: 'write' }));
    expect(await within5s(reader, writer, held)).toEqual(['done', 'done', 'victim']);
  });

  it('through every permit of a semaphore', async () => {
    const { a, b, c } = start(THROWS);
    const pool = (weight: number): Step => ['pool', { mode: 'semaphore', permits: 4, weight }];
    const waits = [nest(a, pool(2), 10, 'x'), nest(b, pool(1), 20, 'x'), nest(c, 'x', 30, pool(2))];
    expect(await within5s(...waits)).toEqual(['done', 'done', 'victim']);
  });

  it('through the turn of a re-entry', async () => {
    const { a } = start(THROWS);
    let waits;
    void a.withLock('x', () => {
      waits = [nest(a, 'x', 10, 'y'), nest(a, 'y', 20, 'x')];
      return after(60_000);
    });
    await pass(1);
    expect(await within5s(...waits)).toEqual(['done', 'victim']);
  });
});

describe('no circle', () => {
  const DETACHED = { reentrant: false };
  const permit: Step = ['pool', { mode: 'semaphore', permits: 2 }];

  it.each<[string, (a: LockService, b: LockService) => unknown]>([
    ['a chain', (a, b) => [a.acquire('z'), nest(a, 'x', 10, 'y'), nest(b, 'y', 10, 'z')]],
    ['a wait with reentrant: false', (a, b) => [nest(a, 'x', 10, ['y', DETACHED]), nest(b, 'y', 10, 'x')]],
    ['a wait for its own caller with reentrant: false', (a) => nest(a, 'x', 10, ['x', DETACHED])],
    [
      'a wait inside work with reentrant: false',
      (a, b) => [
        a.withLock('x', () => (nest(a, ['job', DETACHED], 10, 'y'), after(60_000))),
        nest(b, 'y', 10, 'x'),
      ],
    ],
    ['a fixed lease', (a, b) => [nest(a, ['x', { leaseTime: '1m' }], 10, 'y'), nest(b, 'y', 10, 'x')]],
    [
      'a permit that a holder outside can give back',
      (a, b) => [take(a, permit, () => after(60_000)), nest(a, permit, 10, 'x'), nest(b, 'x', 10, permit)],
    ],
    [
      'a reader that waits for a writer who will be done',
      (a, b) => [
        a.acquire('doc', { mode: 'write' }),
        nest(a, 'y', 10, 'x'),
        nest(b, 'x', 10, ['doc', { mode: 'read' }]),
      ],
    ],
  ])('%s', async (_, arrange) => {
    const { a, b, deadlocks } = start(THROWS);
    arrange(a, b);
    await pass(10_000);
    const { mostAwaited, deadlocks: shown } = await a.overview();
    expect(mostAwaited.length).toBeGreaterThan(0);
    expect([deadlocks, shown]).toEqual([[], []]);
  });
});
