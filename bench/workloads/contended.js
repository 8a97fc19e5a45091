import { join } from 'node:path';
import { openFileCounter } from '../harness/file-counter.js';
import { meterRedis } from '../harness/redis-stats.js';
import { sum } from '../harness/statistics.js';
import { BASELINE, entrantsOf, EVERYONE, loopOnAll, RIVALS, targetFor, warmUp } from './common.js';

const CALLERS = 16;

/** Sets all of a team's workers on one key, and throws unless the lock kept them apart. */
export async function guardedLoops(team, { admin, folder }, load) {
  const counterFile = join(folder, 'counter');
  const counter = openFileCounter(counterFile, 'w+');
  try {
    counter.write(0);
    await admin.del('counter', 'occupants');
    const readRedis = await meterRedis(admin, team.entrant.contender);
    const key = `hot:${team.entrant.name}`;
    const tallies = await loopOnAll(team, { ...load, key, counterFile });
    const { lockCalls } = await readRedis();
    const each = (name) => tallies.map((tally) => tally[name]);

    const updates = sum(each('updates'));
    const kept = Math.min(counter.read(), Number(await admin.get('counter')));
    if (kept !== updates) throw new Error(`lost ${updates - kept} of ${updates} updates`);
    const violations = sum(each('violations'));
    if (violations > 0) throw new Error(`admitted a conflicting holder ${violations} times`);
    return { tallies, lockCalls };
  } finally {
    counter.close();
  }
}

export async function contend(team, stage, load) {
  const { tallies, lockCalls } = await guardedLoops(team, stage, load);
  const each = (name) => tallies.map((tally) => tally[name]);
  // Waiters that are let in after the deadline have no rivals left, so they count for no share.
  const grants = sum(each('grants'));
  if (grants === 0) throw new Error('granted nothing in time');
  return {
    grantsPerSecond: grants / load.seconds,
    longestWaitMs: Math.max(...each('longestWaitMs')),
    smallestShare: (100 * Math.min(...each('grants'))) / grants,
    callsPerGrant: lockCalls / (grants + sum(each('lateGrants'))),
  };
}

export function contended({
  contenders,
  peerRounds,
  processes,
  modeOptions,
  baseline = BASELINE,
  ...workload
}) {
  const load = { ...modeOptions, callers: CALLERS };
  return {
    // No wait is longer than its turn, so a short turn would hide a starved caller.
    seconds: 1,
    rounds: 5,
    ...workload,
    entrants: entrantsOf(contenders, peerRounds),
    baseline,
    figures: {
      grantsPerSecond: { label: 'Grants/s', ratio: true, chart: 'higher' },
      longestWaitMs: { label: 'Longest wait, ms', ratio: true, chart: modeOptions ? undefined : 'lower' },
      smallestShare: { label: "Smallest process's share, %" },
      callsPerGrant: { label: 'Lock calls per grant' },
    },
    turn: (team, stage) => contend(team, stage, { ...load, seconds: stage.seconds }),

    async prepare(team, stage) {
      await team.startWorkers(processes, { contended: true, target: await targetFor(team) });
      await warmUp(team, (seconds) => contend(team, stage, { ...load, seconds }), modeOptions);
    },
  };
}

export const hotKey = contended({
  name: 'hot-key',
  title: 'One hot key, 4 processes x 16 callers, one Redis command inside',
  contenders: EVERYONE,
  processes: 4,
  seconds: 2,
  rounds: 15,
  peerRounds: 2,
});

export const hotKeyFar = contended({
  name: 'hot-key-far',
  title: 'One hot key, 4 processes x 16 callers, 2 ms from Redis',
  contenders: RIVALS,
  processes: 4,
  delayMs: 2,
  seconds: 2,
  rounds: 4,
});

export const semaphore = contended({
  name: 'semaphore',
  title: 'Semaphore of 8 permits, 2 processes x 16 callers',
  contenders: RIVALS,
  processes: 2,
  rounds: 15,
  modeOptions: { mode: 'semaphore', permits: 8 },
});

export const fair = contended({
  name: 'fair',
  title: 'Fair lock, 2 processes x 16 callers, one Redis command inside',
  contenders: ['ours', 'redisson'],
  baseline: 'redisson',
  processes: 2,
  modeOptions: { mode: 'fair' },
});

export const readWrite = contended({
  name: 'read-write',
  title: 'Read/write lock, 2 processes x 16 callers, 10% writes',
  contenders: ['ours', 'redisson'],
  baseline: 'redisson',
  processes: 2,
  modeOptions: { mode: 'read-write', writeEvery: 10 },
});
