import { loopOnAll, warmUp } from './common.js';
import { contend, hotKey } from './contended.js';
import { distinct } from './free-keys.js';

// A short lease, so that the first pause is soon over. It only makes the check-ins more frequent.
const entrants = [
  { name: 'without-safe-failover', contender: 'ours' },
  { name: 'with-safe-failover', contender: 'ours', moduleOptions: { safeFailover: '6s' } },
];
const common = { entrants, baseline: entrants[0].name };

async function startWorkers(team, count, load) {
  await team.startWorkers(count, { ...load, moduleOptions: team.entrant.moduleOptions });
  // Its calls wait through the pause.
  await loopOnAll(team, { callers: 1, seconds: 0.1 });
}

export const safeDistinct = {
  ...distinct,
  ...common,
  name: 'safe-distinct',
  title: '256 callers, distinct keys, with and without safeFailover',
  figures: { ...distinct.figures, cyclesPerSecond: { label: 'Cycles/s', ratio: true } },

  async prepare(team) {
    await startWorkers(team, 1);
    await warmUp(team, (seconds) => loopOnAll(team, { callers: 256, seconds }));
  },
};

export const safeHotKey = {
  ...hotKey,
  ...common,
  name: 'safe-hot-key',
  title: 'One hot key, 4 processes x 16 callers, with and without safeFailover',
  seconds: 1,
  rounds: 12,
  figures: { grantsPerSecond: { label: 'Grants/s', ratio: true } },

  async prepare(team, stage) {
    await startWorkers(team, 4, { contended: true });
    await warmUp(team, (seconds) => contend(team, stage, { callers: 16, seconds }));
  },
};
