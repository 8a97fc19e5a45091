import { countLocks, entrantsOf } from './common.js';

const CALLERS = 256;
const SETTLING_KEYS = 200_000;
const KEYS = 2_000_000;
const MIB = 2 ** 20;

export const churn = {
  name: 'churn',
  title: 'Heap across 2,000,000 distinct keys',
  entrants: entrantsOf(['ours']),
  figures: {
    heapBefore: { label: 'Heap before, MiB' },
    heapHalfway: { label: 'Halfway, MiB' },
    heapAfter: { label: 'After, MiB' },
    growthPerKey: { label: 'Growth per key, bytes' },
    keysLeft: { label: 'Keys left in Redis' },
  },

  async alone(team, { admin, scaled }) {
    const [worker] = await team.startWorkers(1, { parallel: true });
    const heapAfter = async (keys) => {
      await worker.call('churn', { callers: CALLERS, count: scaled(keys) });
      return worker.call('heapBytes');
    };
    // Compiled code and buffers grow at first, whatever the keys.
    const before = await heapAfter(SETTLING_KEYS);
    const halfway = await heapAfter(KEYS / 2);
    const after = await heapAfter(KEYS / 2);
    team.record({
      heapBefore: before / MIB,
      heapHalfway: halfway / MIB,
      heapAfter: after / MIB,
      growthPerKey: (after - before) / scaled(KEYS),
      keysLeft: await countLocks(admin),
    });
  },
};
