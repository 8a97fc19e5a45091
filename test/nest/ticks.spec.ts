// Several applications in one process. jobs.spec.ts has processes whose clocks differ.
import { Injectable } from '@nestjs/common';
import { Cron, Interval, ScheduleModule, SchedulerRegistry } from '@nestjs/schedule';
import { DistributedLock, LockUsageError } from '../../lib/index.js';
import { sleep, until } from '../support/async.js';
import { useEachStore } from '../support/stores.js';
import { useRedisApps } from '../support/nest.js';

const world = useRedisApps();
const EVERY_SECOND = '* * * * * *';
const PATIENT = { timeout: 30_000 };

function jobsWith(schedule: MethodDecorator, options = {}) {
  @Injectable()
  class Jobs {
    static runs: number[] = [];

    @schedule
    @DistributedLock('job', options)
    async run() {
      Jobs.runs.push(Date.now());
    }
  }
  return { runs: Jobs.runs, Jobs, metadata: { imports: [ScheduleModule.forRoot()], providers: [Jobs] } };
}

/** Two replicas, and how many calls have ended on them, by the type of event. */
async function twoReplicas(metadata, apart = 0) {
  const seen = { acquired: 0, skipped: 0, keys: new Set() };
  for (let i = 0; i < 2; i++) {
    const { locks } = await world.boot(metadata);
    locks.events$.subscribe(({ type, key }) => (seen[type]++, seen.keys.add(key)));
    await sleep(apart);
  }
  return seen;
}

test.each([{}, { onBusy: 'skip' }, { mode: 'fair' }, { coalesce: true }])(
  'a cron job with %j runs once for each tick',
  async (options) => {
    const { runs, metadata } = jobsWith(Cron(EVERY_SECOND), options);
    const startedAt = Date.now();
    const seen = await twoReplicas(metadata);
    await until(() => seen.skipped >= 3 && runs.length >= 3, PATIENT);
    expect([...seen.keys]).toEqual(['job']);
    expect(runs.length).toBeLessThanOrEqual(Math.ceil((Date.now() - startedAt) / 1000));
  },
);

test.each([
  [Cron(EVERY_SECOND), { oncePerTick: false }],
  [Cron(EVERY_SECOND), { mode: 'read' }],
  [Interval(200), {}],
])('job %# runs on every replica', async (schedule, options) => {
  const seen = await twoReplicas(jobsWith(schedule, options).metadata);
  await until(() => seen.acquired >= 4, PATIENT);
  expect(seen.skipped).toBe(0);
});

test('an interval with skip runs once for each period, whenever the replicas started', async () => {
  const { runs, metadata } = jobsWith(Interval(500), { onBusy: 'skip' });
  await (await world.rival()).withLock('first use', () => {});
  const startedAt = Date.now();
  const seen = await twoReplicas(metadata, 250);
  await until(() => runs.length >= 4, PATIENT);
  expect(runs.length).toBeLessThanOrEqual((Date.now() - startedAt) / 450);
  expect(seen.skipped).toBeGreaterThan(0);
});

test('two jobs on one key each have their own ticks', async () => {
  const runs = { one: 0, other: 0 };
  @Injectable()
  class Jobs {
    @Cron(EVERY_SECOND)
    @DistributedLock('job')
    async one() {
      runs.one++;
    }

    @DistributedLock('job')
    @Cron(EVERY_SECOND)
    async other() {
      runs.other++;
    }
  }
  const { locks } = await world.boot({ imports: [ScheduleModule.forRoot()], providers: [Jobs] });
  const types = new Set();
  locks.events$.subscribe(({ type }) => types.add(type));
  await until(() => runs.one >= 2 && runs.other >= 2, PATIENT);
  expect(types).not.toContain('skipped');
});

test('oncePerTick is refused in a mode with several holders', () => {
  expect(() => jobsWith(Cron(EVERY_SECOND), { mode: 'read', oncePerTick: true })).toThrow(LockUsageError);
});

useEachStore((boot) => {
  test('a call by hand is an ordinary call, also in the period of a tick', async () => {
    const { runs, Jobs, metadata } = jobsWith(Cron(EVERY_SECOND, { name: 'job' }));
    const { app } = await boot(metadata);
    await until(() => runs.length > 0, PATIENT);
    const job = app.get(SchedulerRegistry).getCronJob('job');
    await job.stop();
    const before = runs.length;
    await app.get(Jobs).run();
    await job.fireOnTick();
    await until(() => runs.length >= before + 2);
  });
});
