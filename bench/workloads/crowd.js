import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { openFileCounter } from '../harness/file-counter.js';
import { meterRedis } from '../harness/redis-stats.js';
import { sum } from '../harness/statistics.js';
import { KEY_PREFIX, timed } from './common.js';

const PROCESSES = 4;
const WAVES = 40;
const LOCK = { key: 'crowd', options: { mode: 'fair', waitTime: '4m' } };
const QUEUE = `redisson_lock_queue:{${KEY_PREFIX}${LOCK.key}}`;
// A crowd that overloads Redis may never get through, so joining and passing each have a limit.
const JOIN_LIMIT_MS = 20_000;
const PASS_LIMIT_MS = 45_000;

const askAll = (workers, command) => Promise.all(workers.map((worker) => worker.call(command)));

async function progressOf(workers) {
  const reports = await askAll(workers, 'crowdProgress');
  const total = (name) => sum(reports.map((report) => report[name]));
  return { admitted: total('admitted'), failures: total('failures') };
}

/** The processes send waves in turn, each once the last is in Redis's queue. So tickets are in order of arrival. */
async function gather(workers, admin, count, counterFile) {
  const deadline = performance.now() + JOIN_LIMIT_MS;
  const arrived = async () => (await admin.llen(QUEUE)) + (await progressOf(workers)).failures;
  for (let wave = 0; wave < WAVES; wave++) {
    const [first, end] = [wave, wave + 1].map((edge) => Math.floor((edge * count) / WAVES));
    await workers[wave % PROCESSES].call('joinCrowd', { ...LOCK, counterFile, first, end });
    while (performance.now() < deadline && (await arrived()) < end) await sleep(5);
  }
}

async function letPass(workers, count) {
  const deadline = performance.now() + PASS_LIMIT_MS;
  await workers[0].call('give');
  for (;;) {
    const { admitted, failures } = await progressOf(workers);
    if (admitted + failures === count || performance.now() > deadline) return admitted;
    await sleep(20);
  }
}

function countOutOfOrder(admitted) {
  const byPlace = admitted.toSorted((a, b) => a.place - b.place);
  if (new Set(byPlace.map(({ place }) => place)).size < byPlace.length)
    throw new Error('admitted two holders at once');
  return byPlace.filter(({ ticket }, index) => ticket < byPlace[index - 1]?.ticket).length;
}

export const crowd = {
  name: 'crowd',
  title: 'Up to 20,000 fair waiters on one key, from 4 processes',
  entrants: [
    { name: '500-fair', contender: 'ours', count: 500 },
    { name: '20k-fair', contender: 'ours', count: 20_000 },
  ],
  baseline: '500-fair',
  // Long enough to see each waiter keep its place alive.
  seconds: 6,
  figures: {
    admitted: { label: 'Got in', exact: true },
    outOfOrder: { label: 'Out of order', exact: true },
    commandsPerWaiter: { label: 'Redis commands/s per waiter' },
    commandsPerGrant: { label: 'Redis commands per grant', ratio: true },
    grantsPerSecond: { label: 'Grants/s' },
  },

  async alone(team, { admin, folder, scaled, seconds }) {
    const count = scaled(team.entrant.count);
    const counterFile = join(folder, 'places');
    const counter = openFileCounter(counterFile, 'w+');
    counter.write(0);
    counter.close();
    const workers = await team.startWorkers(PROCESSES);
    await workers[0].call('take', LOCK);
    await gather(workers, admin, count, counterFile);

    const readWaiting = await meterRedis(admin);
    const waiting = await timed(() => sleep(seconds * 1000).then(readWaiting));

    const readPassing = await meterRedis(admin);
    const { result: admitted, elapsedMs } = await timed(() => letPass(workers, count));
    const { commands } = await readPassing();
    if (admitted === 0) throw new Error('let no waiter in');

    team.record({
      admitted,
      outOfOrder: countOutOfOrder((await askAll(workers, 'crowdAdmitted')).flat()),
      commandsPerWaiter: (waiting.result.commands * 1000) / waiting.elapsedMs / count,
      commandsPerGrant: commands / admitted,
      grantsPerSecond: (admitted * 1000) / elapsedMs,
    });
  },
};
