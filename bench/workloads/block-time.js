import { loopOnAll, warmUp } from './common.js';
import { distinct } from './free-keys.js';

const ON = { maxBlockTime: '1m' };
const MEGABYTE = 2 ** 20;

/** What a fresh process grows by when its thread starts and renews a lock through a block. */
async function threadMegabytes(team) {
  const [worker] = team.workers;
  await worker.call('block', { ms: 0, options: { maxBlockTime: 0 } });
  const before = await worker.call('residentBytes');
  await worker.call('block', { ms: 1500, options: { watchdogTimeout: '1s' } });
  return ((await worker.call('residentBytes')) - before) / MEGABYTE;
}

export const blockTime = {
  ...distinct,
  name: 'block-time',
  title: '256 callers, distinct keys, with and without maxBlockTime',
  entrants: [
    { name: 'without-thread', contender: 'ours' },
    { name: 'with-thread', contender: 'ours', moduleOptions: ON },
  ],
  baseline: 'without-thread',
  figures: {
    cyclesPerSecond: { label: 'Cycles/s', ratio: true },
    cpuPerCycle: distinct.figures.cpuPerCycle,
    threadMegabytes: { label: 'Resident memory of the thread, MB' },
  },

  async prepare(team) {
    const { moduleOptions } = team.entrant;
    await team.startWorkers(1, { moduleOptions });
    if (moduleOptions) team.record({ threadMegabytes: await threadMegabytes(team) });
    await warmUp(team, (seconds) => loopOnAll(team, { callers: 256, seconds }));
  },
};
