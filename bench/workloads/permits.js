import { meterRedis } from '../harness/redis-stats.js';
import { passBaton } from './hand-over.js';

const FILL_LIMIT_MS = 60_000;

const lockOf = ({ entrant }, { scaled }) => ({
  key: `permits:${entrant.name}`,
  // A fixed lease, so that no renewal is counted with the hand-overs.
  options: { mode: 'semaphore', permits: scaled(entrant.permits), leaseTime: '1h' },
});

export const permits = {
  name: 'permits',
  title: "Handing over a full semaphore's last permit",
  entrants: [
    { name: '50-permits', contender: 'ours', permits: 50 },
    { name: '5k-permits', contender: 'ours', permits: 5000 },
  ],
  baseline: '50-permits',
  rounds: 10,
  figures: {
    scriptMicros: { label: 'Redis time per hand-over, µs', ratio: true },
    commands: { label: 'Redis commands per hand-over', ratio: true },
  },

  async prepare(team, stage) {
    const lock = lockOf(team, stage);
    const [holder] = await team.startWorkers(2);
    const count = lock.options.permits - 1;
    const taken = await holder.call('takePermits', { ...lock, count, limitMs: FILL_LIMIT_MS });
    if (taken < count) throw new Error(`took only ${taken} permits in ${FILL_LIMIT_MS / 1000} s`);
    await holder.call('take', lock);
    // Loads the scripts and opens the subscriptions.
    await passBaton(team.workers, lock, 0.1);
  },

  async turn(team, stage) {
    const readRedis = await meterRedis(stage.admin);
    const { length: handOvers } = await passBaton(team.workers, lockOf(team, stage), stage.seconds);
    const { scriptMicros, commands } = await readRedis();
    return { scriptMicros: scriptMicros / handOvers, commands: commands / handOvers };
  },
};
