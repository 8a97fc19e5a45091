import { meterRedis, watchSlowlog } from '../harness/redis-stats.js';
import { delayedTarget, KEY_PREFIX } from './common.js';

async function turn({ workers: [worker], entrant }, { admin }) {
  const keys = Array.from({ length: entrant.count }, (_, index) => `list:${entrant.name}:${index}`);
  const stored = keys.map((key) => KEY_PREFIX + key);
  const measure = async (command, parameters) => {
    const readRedis = await meterRedis(admin);
    const readSlowlog = await watchSlowlog(admin);
    const ms = await worker.call(command, parameters);
    return { ms, calls: (await readRedis()).lockCalls, longestMs: await readSlowlog() };
  };

  const take = await measure('takeList', { keys });
  if ((await admin.exists(stored)) < keys.length) throw new Error('granted a list without all its keys');
  const release = await measure('releaseList');
  if ((await admin.exists(stored)) > 0) throw new Error('left keys behind');
  return {
    takeCalls: take.calls,
    releaseCalls: release.calls,
    takeMs: take.ms,
    releaseMs: release.ms,
    longestCommandMs: Math.max(take.longestMs, release.longestMs),
  };
}

export const list = {
  name: 'list',
  title: 'A list of free keys',
  entrants: [
    { name: '40-keys-far', contender: 'ours', count: 40, delayMs: 10 },
    { name: '1000-keys', contender: 'ours', count: 1000 },
  ],
  rounds: 5,
  figures: {
    takeCalls: { label: 'Script calls to take' },
    releaseCalls: { label: 'Script calls to release' },
    takeMs: { label: 'Take, ms' },
    releaseMs: { label: 'Release, ms' },
    longestCommandMs: { label: 'Longest Redis command, ms', worst: true },
  },
  turn,

  async prepare(team, stage) {
    const { delayMs } = team.entrant;
    await team.startWorkers(1, delayMs && { target: await delayedTarget(team, delayMs) });
    // A first list also connects and loads the scripts.
    await turn(team, stage);
  },
};
