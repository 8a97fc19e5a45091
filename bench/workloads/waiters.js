import { meterRedis } from '../harness/redis-stats.js';
import { timed } from './common.js';

const WARM_UP_WAITERS = 3000;

export const waiters = {
  name: 'waiters',
  title: 'Up to 100,000 waiters on one key',
  entrants: [
    { name: '10k-waiters', contender: 'ours', count: 10_000 },
    { name: '100k-waiters', contender: 'ours', count: 100_000 },
  ],
  baseline: '10k-waiters',
  rounds: 1,
  figures: {
    enqueuePerWaiter: { label: 'Join, µs per waiter', ratio: true },
    drainPerWaiter: { label: 'Pass, µs per waiter', ratio: true },
    heapPerWaiter: { label: 'Heap per waiter, bytes', ratio: true },
    callsPerGrant: { label: 'Lock calls per grant' },
  },

  async prepare(team) {
    const [worker] = await team.startWorkers(1);
    await worker.call('enqueue', { count: WARM_UP_WAITERS });
    await worker.call('drain');
  },

  async turn({ workers: [worker], entrant }, { admin, scaled }) {
    const count = scaled(entrant.count);
    const heapBefore = await worker.call('heapBytes');
    const readRedis = await meterRedis(admin, entrant.contender);
    const joining = await timed(() => worker.call('enqueue', { count }));
    const heap = (await worker.call('heapBytes')) - heapBefore;
    const draining = await timed(() => worker.call('drain'));
    if (draining.result !== count) throw new Error(`lost ${count - draining.result} of ${count} updates`);
    return {
      enqueuePerWaiter: (joining.elapsedMs * 1000) / count,
      drainPerWaiter: (draining.elapsedMs * 1000) / count,
      heapPerWaiter: heap / count,
      callsPerGrant: (await readRedis()).lockCalls / count,
    };
  },
};
