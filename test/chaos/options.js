import { parseArgs } from 'node:util';
import { TOPOLOGIES } from './topologies/index.js';
import { PLANTS } from './worker/plants.js';

export const USAGE = `Usage: npm run chaos -- [options]
  --topology T ${Object.keys(TOPOLOGIES).join(' or ')} (default sentinel)
  --replicas   set the module's option of that name, after which no overlap is excused
  --safe-failover on|off
               run the schedule made for that option, which excuses no overlap, with the option or without
  --seed N     fixes the faults and each caller's choices, though not the timing (default 1)
  --grants N   go on until at least N locks were granted (default 40000)
  --faults N   the number of faults, spread over the grants (default one deck, which has every kind);
               with --safe-failover, the number of failovers and restarts
  --plant BUG  plant a bug, which must make the run fail: ${Object.keys(PLANTS).join(', ')}`;

export function parseOptions(args) {
  const { values } = parseArgs({
    args,
    options: {
      topology: { type: 'string', default: 'sentinel' },
      replicas: { type: 'boolean', default: false },
      'safe-failover': { type: 'string' },
      seed: { type: 'string', default: '1' },
      grants: { type: 'string', default: '40000' },
      faults: { type: 'string' },
      plant: { type: 'string' },
      help: { type: 'boolean' },
    },
  });
  const { topology, replicas, plant, help, 'safe-failover': safeFailover } = values;
  if (!Object.hasOwn(TOPOLOGIES, topology)) {
    throw new Error(`--topology must be ${Object.keys(TOPOLOGIES).join(' or ')}, not "${topology}"`);
  }
  if (plant !== undefined && !Object.hasOwn(PLANTS, plant)) throw new Error(`--plant has no bug "${plant}"`);
  if (![undefined, 'on', 'off'].includes(safeFailover)) {
    throw new Error(`--safe-failover must be on or off, not "${safeFailover}"`);
  }
  if (safeFailover && replicas)
    throw new Error('--safe-failover has a schedule that does not suit --replicas');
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
    safeFailover,
    seed: whole('seed'),
    grants: whole('grants'),
    faults,
    plant,
    help,
  };
}
