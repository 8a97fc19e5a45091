import { startRedis } from '../../tooling/redis/index.js';
import { targetOf } from '../harness/team.js';
import { loopOnAll, warmUp } from './common.js';
import { contend, hotKey } from './contended.js';
import { cluster, distinct } from './free-keys.js';

const OFF = { name: 'without-safe-failover', contender: 'ours', moduleOptions: { safeFailover: false } };
const DEFAULT = { name: 'default', contender: 'ours' };
// The limit is never reached, so this shows what it costs to be ready for eviction.
const EVICTING = {
  name: 'default-where-redis-evicts',
  contender: 'ours',
  serverArgs: ['--maxmemory', '8gb', '--maxmemory-policy', 'volatile-lru'],
};

async function startWorkers(team, count, load) {
  const { moduleOptions, serverArgs: args } = team.entrant;
  const own = args && (await (team.workload.startServers ?? startRedis)({ args }));
  if (own) team.servers.push((team.redis = own));
  await team.startWorkers(count, { ...load, moduleOptions, target: targetOf(team.redis) });
}

const onFreeKeys = (workload, name, title) => ({
  ...workload,
  name,
  title,
  entrants: [OFF, DEFAULT, EVICTING],
  baseline: OFF.name,
  figures: { ...workload.figures, cyclesPerSecond: { label: 'Cycles/s', ratio: true } },

  async prepare(team) {
    await startWorkers(team, 1);
    await warmUp(team, (seconds) => loopOnAll(team, { callers: 256, seconds }));
  },
});

export const safeDistinct = onFreeKeys(
  distinct,
  'safe-distinct',
  '256 callers, distinct keys, by default and without safeFailover',
);

export const safeCluster = onFreeKeys(
  cluster,
  'safe-cluster',
  '256 callers, distinct keys, three-node Cluster, by default and without safeFailover',
);

export const safeHotKey = {
  ...hotKey,
  entrants: [OFF, DEFAULT],
  baseline: OFF.name,
  name: 'safe-hot-key',
  title: 'One hot key, 4 processes x 16 callers, by default and without safeFailover',
  seconds: 1,
  rounds: 12,
  figures: { grantsPerSecond: { label: 'Grants/s', ratio: true } },

  async prepare(team, stage) {
    await startWorkers(team, 4, { contended: true });
    await warmUp(team, (seconds) => contend(team, stage, { callers: 16, seconds }));
  },
};
