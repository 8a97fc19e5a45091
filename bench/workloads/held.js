import { setTimeout as sleep } from 'node:timers/promises';
import { RENEWAL_MS } from '../contenders/common.js';
import { meterRedis, usedMemory, watchSlowlog } from '../harness/redis-stats.js';
import { BASELINE, countLocks, entrantsOf, RENEWING, timed, warmUp } from './common.js';

/**
 * Holds `count` locks and calls `watchRound` for each renewal period. Whenever a lock was taken, a window
 * of that length sees it renewed once. Three windows outlast the lease, so an unrenewed lock would be gone.
 */
async function holdAndWatch(team, { admin, ...stage }, count, watchRound) {
  const rounds = Math.min(stage.rounds, team.entrant.maxRounds ?? Infinity);
  const [worker] = await team.startWorkers(1, { parallel: true });
  await warmUp(team);
  // Short holds leave Redisson renewing many times a period, unless it then holds nothing for a whole one.
  if (team.isJava) await sleep(RENEWAL_MS + 1000);
  const heapBefore = await worker.call('heapBytes');
  const redisBefore = await usedMemory(admin);

  const taking = await timed(() => worker.call('hold', { count, acquires: team.entrant.acquires }));
  if (taking.result.failures > 0) throw new Error(`could not take ${taking.result.failures} locks`);
  for (let round = 0; round < rounds; round++) team.record(await watchRound(worker));
  // In a round of its own, because the watching itself costs CPU.
  if (team.entrant.pauseRound) team.record(await worker.call('watchPauses', { ms: RENEWAL_MS }));

  // Measured last, because a forced collection delays renewals.
  const heapPerLock = ((await worker.call('heapBytes')) - heapBefore) / count;
  const redisPerLock = ((await usedMemory(admin)) - redisBefore) / count;
  const missing = count - (await countLocks(admin));
  const releasing = await timed(() => worker.call('releaseHeld'));
  const lost = Math.max(missing, releasing.result.failures);
  if (lost > 0) throw new Error(`lost ${lost} of ${count} locks`);

  const microsPerLock = ({ elapsedMs }) => (elapsedMs * 1000) / count;
  team.record({
    heapPerLock,
    redisPerLock,
    takePerLock: microsPerLock(taking),
    releasePerLock: microsPerLock(releasing),
  });
}

export const held = {
  name: 'held',
  title: '100,000 held locks',
  // A round takes ten seconds, so the peers that no ratio rests on get one.
  entrants: [
    ...entrantsOf(RENEWING, 1).map((entrant) => ({ ...entrant, pauseRound: entrant.name === 'ours' })),
    { name: 'ours-acquire', contender: 'ours', acquires: true, pauseRound: true },
  ],
  baseline: BASELINE,
  rounds: 2,
  figures: {
    lockCalls: { label: 'Script calls per round' },
    cpuMs: { label: 'Client CPU per round, ms', ratio: true, chart: 'lower' },
    redisCpuMs: { label: 'Redis CPU per round, ms' },
    heapPerLock: { label: 'Heap per lock, bytes', chart: 'lower' },
    longestPauseMs: { label: 'Longest pause without GC, ms' },
    longestGcMs: { label: 'Longest GC pause, ms' },
  },

  alone: (team, stage) =>
    holdAndWatch(team, stage, stage.scaled(100_000), async (worker) => {
      const readRedis = await meterRedis(stage.admin, team.entrant.contender);
      const cpuBefore = await worker.call('cpuMs');
      await sleep(RENEWAL_MS);
      const { lockCalls, redisCpuMs } = await readRedis();
      return { lockCalls, redisCpuMs, cpuMs: (await worker.call('cpuMs')) - cpuBefore };
    }),
};

export const million = {
  name: 'million',
  title: 'Up to 1,000,000 held locks',
  entrants: [
    { name: '100k-locks', contender: 'ours', count: 100_000 },
    { name: '1m-locks', contender: 'ours', count: 1_000_000 },
  ],
  baseline: '100k-locks',
  rounds: 1,
  figures: {
    takePerLock: { label: 'Take, µs per lock', ratio: true },
    releasePerLock: { label: 'Release, µs per lock', ratio: true },
    heapPerLock: { label: 'Heap per lock, bytes', ratio: true },
    redisPerLock: { label: 'Redis per lock, bytes' },
    longestPauseMs: { label: 'Longest pause without GC, ms', worst: true },
    longestLoopDelayMs: { label: 'Longest event loop delay, ms', worst: true },
    longestGcMs: { label: 'Longest GC pause, ms', worst: true },
    longestCommandMs: { label: 'Longest Redis command, ms', worst: true },
  },

  alone: (team, stage) =>
    holdAndWatch(team, stage, stage.scaled(team.entrant.count), async (worker) => {
      const readSlowlog = await watchSlowlog(stage.admin);
      const pauses = await worker.call('watchPauses', { ms: RENEWAL_MS });
      return { ...pauses, longestCommandMs: await readSlowlog() };
    }),
};
