import { startCluster, startSlotChecker } from '../../tooling/redis/index.js';
import { cpuMsOf } from '../harness/redis-stats.js';
import { BASELINE, entrantsOf, EVERYONE, loopOnAll, RIVALS, targetFor, timed, warmUp } from './common.js';

function freeKeys({ callers, contenders = EVERYONE, ...workload }) {
  return {
    ...workload,
    entrants: entrantsOf(contenders),
    baseline: BASELINE,
    figures: {
      cyclesPerSecond: { label: 'Cycles/s', ratio: true, chart: 'higher' },
      cpuPerCycle: { label: 'Client CPU per cycle, µs' },
      redisCpuPerCycle: { label: 'Redis CPU per cycle, µs' },
    },

    async prepare(team) {
      await team.startWorkers(1, { parallel: callers > 1, target: await targetFor(team) });
      await warmUp(team, (seconds) => loopOnAll(team, { callers, seconds }));
    },

    async turn(team, { seconds }) {
      const [worker] = team.workers;
      const redisCpuBefore = await cpuMsOf(team.redis);
      const cpuBefore = await worker.call('cpuMs');
      const { result, elapsedMs } = await timed(() => loopOnAll(team, { callers, seconds }));
      const cpuMs = (await worker.call('cpuMs')) - cpuBefore;
      const redisCpuMs = (await cpuMsOf(team.redis)) - redisCpuBefore;
      // The cycles under way at the deadline count too: they are a good part of so short a turn.
      const cycles = result[0].grants + result[0].lateGrants;
      return {
        cyclesPerSecond: (cycles * 1000) / elapsedMs,
        cpuPerCycle: (cpuMs * 1000) / cycles,
        redisCpuPerCycle: (redisCpuMs * 1000) / cycles,
      };
    },
  };
}

export const single = freeKeys({
  name: 'single',
  title: 'One caller, lock and release on free keys',
  callers: 1,
});

export const singleFar = freeKeys({
  name: 'single-far',
  title: 'One caller on free keys, 2 ms from Redis',
  callers: 1,
  contenders: RIVALS,
  delayMs: 2,
  seconds: 0.3,
  rounds: 10,
});

export const distinct = freeKeys({ name: 'distinct', title: '256 callers, distinct keys', callers: 256 });

export const cluster = freeKeys({
  name: 'cluster',
  title: '256 callers, distinct keys, three-node Cluster',
  callers: 256,
  startServers: startCluster,
  rounds: 12,
});

export const slotChecker = freeKeys({
  name: 'slot-checker',
  title: '256 callers, distinct keys, one address that checks slots',
  callers: 256,
  contenders: RIVALS,
  startServers: startSlotChecker,
  rounds: 12,
});
