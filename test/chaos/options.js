import { parseArgs } from 'node:util';
import { PROTECTIONS } from './protections.js';
import { TOPOLOGIES } from './topologies/index.js';
import { PLANTS } from './worker/plants.js';

export const USAGE = `Usage: npm run chaos -- [options]
  --topology T ${Object.keys(TOPOLOGIES).join(' or ')} (default sentinel)
  --safe-failover default|on|off
               leave that option unset, give it a lease, or turn it off, which must make the run fail
  --fallback   turn it off, and check only what holds without it: a write that Redis lost excuses a short overlap
  --replicas   the same with the module's option of that name, after which no overlap is excused
  --no-eviction
               use servers that cannot evict, as --fallback and --replicas always do
  --seed N     fixes the faults and each caller's choices, though not the timing (default 1)
  --grants N   go on until at least N locks were granted (default 40000)
  --faults N   the number of failovers and restarts, spread over the grants (default one of each kind);
               with --fallback or --replicas, the number of all faults
  --pace MS    callers begin calls only every MS ms, for a machine that has other work (default 0)
  --plant BUG  plant a bug, which must make the run fail: ${Object.keys(PLANTS).join(', ')}`;

export function parseOptions(args) {
  const { values } = parseArgs({
    args,
    options: {
      topology: { type: 'string', default: 'sentinel' },
      replicas: { type: 'boolean', default: false },
      fallback: { type: 'boolean', default: false },
      'safe-failover': { type: 'string' },
      'no-eviction': { type: 'boolean', default: false },
      seed: { type: 'string', default: '1' },
      grants: { type: 'string', default: '40000' },
      faults: { type: 'string' },
      pace: { type: 'string', default: '0' },
      plant: { type: 'string' },
      help: { type: 'boolean' },
    },
  });
  const { topology, replicas, plant, help } = values;
  const fallback = values.fallback || replicas;
  const safeFailover = values['safe-failover'] ?? (fallback ? 'off' : 'default');
  if (!Object.hasOwn(TOPOLOGIES, topology)) {
    throw new Error(`--topology must be ${Object.keys(TOPOLOGIES).join(' or ')}, not "${topology}"`);
  }
  if (plant !== undefined && !Object.hasOwn(PLANTS, plant)) throw new Error(`--plant has no bug "${plant}"`);
  if (!Object.hasOwn(PROTECTIONS, safeFailover)) {
    throw new Error(`--safe-failover must be default, on or off, not "${safeFailover}"`);
  }
  if (fallback && values['safe-failover'])
    throw new Error('--fallback and --replicas turn the protection off, so they take no --safe-failover');
  const whole = (name) => {
    if (!/^\d+([,_]\d{3})*$/.test(values[name])) {
      throw new Error(`--${name} must be a whole number, not "${values[name]}"`);
    }
    return Number(values[name].replace(/[,_]/g, ''));
  };
  const faults = values.faults === undefined ? undefined : whole('faults');
  return {
    topology,
    replicas,
    fallback,
    safeFailover,
    eviction: !fallback && !values['no-eviction'],
    seed: whole('seed'),
    grants: whole('grants'),
    faults,
    pace: whole('pace'),
    plant,
    help,
  };
}
