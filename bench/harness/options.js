import { parseArgs } from 'node:util';
import { WORKLOADS } from '../workloads/index.js';

const namesOf = (entrant) => [entrant.contender, entrant.name];
const workloadNames = WORKLOADS.map((workload) => workload.name);
const entrantNames = [...new Set(WORKLOADS.flatMap((workload) => workload.entrants.flatMap(namesOf)))];

const USAGE = `Usage: npm run bench -- [flags]
  --only a,b    workloads: ${workloadNames.join(', ')}
  --with a,b    contenders, or single rows: ${entrantNames.join(', ')}
  --rounds n    turns that each contender takes
  --seconds n   length of a timed turn
  --scale x     multiplies the number of held locks, waiters and churned keys
  --profile     writes CPU profiles of our workers to .cache/profiles
  --save        merges a partial run into bench/results.json`;

const FLAGS = {
  only: { type: 'string' },
  with: { type: 'string' },
  rounds: { type: 'string' },
  seconds: { type: 'string' },
  scale: { type: 'string' },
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
  const rounds = positive('rounds', flags.rounds);
  if (rounds % 1) throw new Error('--rounds must be a whole number.');
  return {
    plan: planFor(chosen('only', flags.only, workloadNames), chosen('with', flags.with, entrantNames)),
    rounds,
    seconds: positive('seconds', flags.seconds),
    scale: positive('scale', flags.scale) ?? 1,
    profile: flags.profile,
    save: flags.save,
    isFullRun: Object.keys(flags).every((flag) => flag === 'save'),
  };
}

function planFor(only, contenders) {
  const isChosen = (entrant) => namesOf(entrant).some((name) => contenders.includes(name));
  const plan = WORKLOADS.filter((workload) => only.includes(workload.name))
    .map((workload) => ({ workload, entrants: workload.entrants.filter(isChosen) }))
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
