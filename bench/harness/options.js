import { parseArgs } from 'node:util';
import { WORKLOADS } from '../workloads/index.js';
import { stageBuilds, withTwins } from './builds.js';

// Enough to show what another Node changes, in a fraction of a full run's time.
const ON_OTHER_NODE = {
  only: 'single,distinct,cluster,slot-checker,hot-key,held,semaphore',
  with: 'ours,redis-semaphore',
};

const namesOf = (entrant) => [entrant.contender, entrant.name];
const workloadNames = WORKLOADS.map((workload) => workload.name);
const entrantNames = [...new Set(WORKLOADS.flatMap((workload) => workload.entrants.flatMap(namesOf)))];

const USAGE = `Usage: npm run bench -- [flags]
  --only a,b    workloads: ${workloadNames.join(', ')}
  --with a,b    contenders, or single rows: ${entrantNames.join(', ')}
  --rounds n    turns that each contender takes
  --seconds n   length of a timed turn
  --scale x     multiplies the number of held locks, waiters, permits and churned keys
  --node v      runs the workers on another Node: a version from conda-forge, or a binary's path
  --against dir adds another build of ours, from dir/dist/esm or dir/esm; may be repeated
  --profile     writes CPU profiles of our workers to .cache/profiles
  --save        merges a partial run into bench/results.json`;

const FLAGS = {
  only: { type: 'string' },
  with: { type: 'string' },
  rounds: { type: 'string' },
  seconds: { type: 'string' },
  scale: { type: 'string' },
  node: { type: 'string' },
  against: { type: 'string', multiple: true },
  profile: { type: 'boolean' },
  save: { type: 'boolean' },
  help: { type: 'boolean' },
};

export function readOptions(args) {
  try {
    const { values } = parseArgs({ args, options: FLAGS });
    if (!values.help) return interpret(values);
    console.log(USAGE);
    process.exit(0);
  } catch (error) {
    console.error(`${error.message}\n\n${USAGE}`);
    process.exit(2);
  }
}

function interpret(flags) {
  if (flags.save && (flags.scale || flags.profile)) {
    throw new Error('A scaled or profiled run cannot be compared with the others, so it cannot be saved.');
  }
  if (flags.save && flags.against) throw new Error('A run with other builds cannot be saved.');
  const rounds = positive('rounds', flags.rounds);
  if (rounds % 1) throw new Error('--rounds must be a whole number.');
  const lists = { ...(flags.node && ON_OTHER_NODE), ...flags };
  return {
    plan: planFor(
      chosen('only', lists.only, workloadNames),
      chosen('with', lists.with, entrantNames),
      stageBuilds(flags.against ?? []),
    ),
    node: flags.node,
    rounds,
    seconds: positive('seconds', flags.seconds),
    scale: positive('scale', flags.scale) ?? 1,
    profile: flags.profile,
    save: flags.save,
    isFullRun: Object.keys(flags).every((flag) => flag === 'save' || flag === 'node'),
  };
}

function planFor(only, contenders, builds) {
  const isChosen = (entrant) => namesOf(entrant).some((name) => contenders.includes(name));
  const plan = WORKLOADS.filter((workload) => only.includes(workload.name))
    .map((workload) => ({ workload, entrants: withTwins(workload.entrants.filter(isChosen), builds) }))
    .filter(({ entrants }) => entrants.length > 0);
  if (plan.length === 0) throw new Error('None of these contenders runs in these workloads.');
  return plan;
}

function chosen(flag, list, known) {
  const names = list?.split(',') ?? known;
  const unknown = names.find((name) => !known.includes(name));
  if (unknown !== undefined) throw new Error(`--${flag} does not know "${unknown}".`);
  return names;
}

function positive(flag, text) {
  if (text === undefined) return undefined;
  const value = Number(text);
  if (!Number.isFinite(value) || value <= 0) throw new Error(`--${flag} must be a positive number.`);
  return value;
}
