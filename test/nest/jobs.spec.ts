import { fork } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { startRedis } from '../../tooling/redis/index.js';
import { until } from '../support/async.js';

// The tests share three replicas and run in order: the last ones kill a replica, and then Redis.
const LEASE = 2000;
const HOLD_AT_LEAST = 5000;
const PATIENT = { timeout: 40_000 };

let redis;
let replicas: ReturnType<typeof fork>[] = [];
const reports: any[] = [];
const reportsOf = (type: string, job?: string) =>
  reports.filter((each) => each.type === type && each.job === job);
const now = () => Number(process.hrtime.bigint()) / 1e6;

async function kill(replica) {
  if (replica.exitCode !== null || replica.signalCode !== null) return;
  replica.kill('SIGKILL');
  await once(replica, 'exit');
}

beforeAll(async () => {
  redis = await startRedis();
  replicas = [0, 40, 80].map((skew) => {
    const settings = JSON.stringify({ redis: redis.url, skew, lease: LEASE, holdAtLeast: HOLD_AT_LEAST });
    const replica = fork(fileURLToPath(new URL('job-replica.js', import.meta.url)), [settings], {
      execArgv: [],
    });
    return replica.on('message', (report: any) => reports.push({ ...report, replica }));
  });
  await until(() => reportsOf('ready').length === 3, PATIENT);
}, 60_000);

afterAll(async () => {
  await Promise.all(replicas.map(kill));
  await redis.stop();
});

test.each(['quick', 'lockAbove'])(
  'a 5 ms job (%s) runs once per tick, though the clocks differ',
  async (job) => {
    const skippedByTwo = () => reportsOf('skipped', job).length >= 6;
    await until(() => reportsOf('start', job).length >= 3 && skippedByTwo(), PATIENT);
    const ticks = reportsOf('start', job).map(({ tick }) => tick);
    expect(ticks).toEqual([...new Set(ticks)]);
  },
);

test('with oncePerTick false the same job does run several times in a tick', async () => {
  const ticks = () => reportsOf('start', 'everywhere').map(({ tick }) => tick);
  await until(() => new Set(ticks()).size < ticks().length, PATIENT);
});

test('a job slower than its schedule and its lease never overlaps', async () => {
  await until(() => reportsOf('end', 'slow').length >= 2, PATIENT);
  const steps = [...reportsOf('start', 'slow'), ...reportsOf('end', 'slow')].sort((a, b) => a.at - b.at);
  expect(steps.map(({ type }) => type).join(' ')).toMatch(/^(start end ?)+(start)?$/);
  expect(reportsOf('skipped', 'slow').length).toBeGreaterThan(0);
});

test('a crashed replica costs its jobs and its leadership one lease, or holdAtLeast', async () => {
  const jobs = ['stuck', 'stuckHeld', 'leader'];
  expect(jobs.map((job) => reportsOf('start', job).length)).toEqual([1, 1, 1]);
  const holders = jobs.map((job) => reportsOf('start', job)[0].replica);
  // The replica that booted first or whose clock is ahead has most of them. One must survive.
  const victim = holders.find((replica, index) => holders.indexOf(replica) !== index) ?? holders[0];
  const killedAt = now();
  await kill(victim);

  const orphans = jobs.filter((_, index) => holders[index] === victim);
  for (const job of orphans)
    expect(await redis.admin.pttl(`lock:${job}`)).toBeLessThanOrEqual(
      job === 'stuckHeld' ? HOLD_AT_LEAST : LEASE,
    );
  for (const job of orphans) {
    const next = await until(() => reportsOf('start', job)[1], PATIENT);
    expect(next.at).toBeGreaterThan(killedAt);
  }
});

test('a replica that crashes just after the start keeps its job for holdAtLeast, which is above the lease', async () => {
  // Starts the job anew.
  const runs = reportsOf('start', 'stuckHeld').length;
  await redis.admin.del('lock:stuckHeld');
  const started = await until(() => reportsOf('start', 'stuckHeld')[runs], PATIENT);
  await kill(started.replica);
  expect(await redis.admin.pttl('lock:stuckHeld')).toBeLessThanOrEqual(HOLD_AT_LEAST);
  const next = await until(() => reportsOf('start', 'stuckHeld')[runs + 1], PATIENT);
  expect(next.at - started.at).toBeGreaterThan(HOLD_AT_LEAST - 1000);
});

test('a dead Redis is an error at each tick, and never a skip', async () => {
  await redis.kill();
  const failed = (job) => reportsOf('error', job).filter(({ code }) => code === 'LOCK_UNAVAILABLE');
  // `stuck` is held in the surviving process, which must not make it look merely busy.
  const [first] = await until(
    () => failed('quick').length >= 2 && failed('stuck').length >= 2 && failed('quick'),
    PATIENT,
  );
  expect(reports.filter(({ type, at }) => at > first.at && (type === 'skipped' || type === 'start'))).toEqual(
    [],
  );
});
