import { runs, TIMEOUT } from '../program.js';
import { type Climate, CLIMATES, PASSING_CLIMATES } from './climates.js';
import type { Rule } from './rules.js';
import { run } from './run.js';
import type { Counts, Habits, Setup } from './world.js';

/** No run has needed these while the others were on. docs/internals/failover.md says what they are for. */
const SPARE = [
  'a member that was added again waits again',
  'a release names its master',
  'a process does not go back to the predecessor',
  'a hold that is ending is retaken',
  'Redis judges the recovery',
] as const satisfies Rule[];

/** Needed by argument, in runs too rare for the search to have met. */
type Unshown = 'an answer after a lapse is void';

/** A run of the default that needs the rule, and any further habits. */
const DEFAULT_WITNESSES = {
  'survivors write whom they remember': ['restarts, holders away', 12],
  'a roster in doubt gathers': ['restarts, holders away', 17],
  'a promoted server without a roster gathers': ['restart, then failover', 669],
  'a member is awaited for its own grace': ['mixed leases', 319],
  'only an open roster is vouched for': ['restarts, holders away', 35, { evicts: 0.01 }],
} satisfies Partial<Record<Rule, [Climate, seed: number, Partial<Habits>?]>>;

/** A run of the default, with locks that are passed on, that needs the rule. */
const PASSING_WITNESSES = {
  'a lock that is passed on keeps its deadline': ['passing on', 1],
  'passing on waits like a grant': ['passing on, hot keys', 31],
  'a hold in doubt is not passed on': ['passing on, quick recoveries', 4],
  'a hold that the thread has renewed is not passed on': ['passing on, short leases', 1440],
} satisfies Partial<Record<Rule, [keyof typeof PASSING_CLIMATES, seed: number]>>;

/** Without these no holders overlap, but the wrong ones are told. Each has a test of its own. */
type AboutTelling =
  | 'a check comes before the retake'
  | 'a release waits for the check'
  | 'the previous holder hears what the recovery found';

type StrictRule = Exclude<
  Rule,
  | (typeof SPARE)[number]
  | Unshown
  | keyof typeof DEFAULT_WITNESSES
  | keyof typeof PASSING_WITNESSES
  | AboutTelling
>;

/** A strict run that needs the rule. After a change to the model the search goes on from there, and is slow until this is updated. */
const WITNESSES: Record<StrictRule, [Climate, seed: number]> = {
  'replicas acknowledge a join': ['any', 227],
  'a process that lapsed waits again': ['long absences', 1642],
  'a lapse ends all holds': ['any', 606],
  'a lapse ends what is left of holdAtLeast': ['long absences', 2215],
  'a grant names its master': ['any', 2],
  'each grant of a write checks for itself': ['any', 2],
  'a renewal names its master': ['any', 448],
  'an answer from a master left is void': ['any', 3],
  'a master out of line is doubted': ['failovers in a row', 4201],
  'holds are taken again': ['any', 12],
  'a downgrade under way is retaken as a read': ['downgrades', 74],
  'a retake never shortens': ['late requests', 1776],
  'a hold that is ending removes nobody': ['late requests', 225],
  'a removal names its hold': ['late requests', 31],
  'a removed hold must still conflict': ['downgrades', 434],
  'a full semaphore is overfilled': ['any', 205],
  'an overfilled semaphore grants nothing': ['full semaphores', 99],
  'grants wait for every member': ['any', 3],
  'a hand-over or resume waits like a grant': ['any', 40],
  'an absent member is dropped a grace after the change': ['any', 2],
  'the grace has a third for a deposed master': ['any', 1150],
  'a missing roster pauses grants': ['restarts in a row', 293],
  'a master that went unseen pauses grants': ['restarts in a row', 3182],
  'a pause outlasts a failover': ['restarts in a row', 125],
  'a young server pauses grants': ['restarts in a row', 117],
  'renewals wait for stragglers': ['any', 192],
  'a master out of line is timed from arrival': ['failovers in a row', 4201],
  'the thread stays on the recovered identity': ['any', 215],
  'a covered hold is retaken for a whole lease': ['blocked loops', 1152],
};

const LONGEST_SEARCH = 10_000;

function firstOverlap({ seed, numRuns }: { seed: number; numRuns: number }, setup: Setup) {
  for (let offset = 0; offset < numRuns; offset++) {
    const overlap = run(seed + offset, setup);
    if (overlap) return overlap;
  }
  return undefined;
}

function expectNeeded(without: Rule[], seed: number, setup: Setup) {
  const overlap = firstOverlap({ seed, numRuns: LONGEST_SEARCH }, { ...setup, without });
  expect(overlap).toBeDefined();
  expect(run(overlap!.seed, setup)).toBeUndefined();
}

function countsOf(seeds: { seed: number; numRuns: number }, setup: Setup) {
  const counts: Counts = {};
  expect(firstOverlap(seeds, { ...setup, counts })).toBeUndefined();
  return counts;
}

describe.each([
  ['the default, outside its corners,', false],
  ['a strict policy', true],
])('%s', (_, strict) => {
  it(
    'never has two conflicting holders, while holds are recovered and grants resume',
    () => {
      const counts: Counts = {};
      for (const [climate, habits] of Object.entries(CLIMATES)) {
        const overlap = firstOverlap(runs(climate === 'any' ? 150 : 15), { habits, counts, strict });
        expect(overlap && { climate, ...overlap }).toBeUndefined();
      }
      expect(Object.keys(counts)).toEqual(
        expect.arrayContaining([
          'restarts',
          'restarts of a deposed master',
          'returns to a master left',
          'lapses',
          'hand-overs',
          'resumes',
          'downgrades',
          'renewals by the thread',
          'missing holds written again',
          'stale holds removed',
          'stale tickets removed',
          'semaphores overfilled',
        ]),
      );
      // Many failovers come before the last is over, so these are far from one for each process.
      expect(counts['holds recovered']).toBeGreaterThan(counts['failovers']! / 10);
      expect(counts['grants after a change of master']).toBeGreaterThan(counts['failovers']!);
    },
    TIMEOUT,
  );

  it(
    'never has two conflicting holders, while locks are passed on across failovers',
    () => {
      const counts: Counts = {};
      for (const [climate, habits] of Object.entries(PASSING_CLIMATES)) {
        const overlap = firstOverlap(runs(15), { habits, counts, strict });
        expect(overlap && { climate, ...overlap }).toBeUndefined();
      }
      expect(Object.keys(counts)).toEqual(
        expect.arrayContaining([
          'checks answered by another master',
          'checks that found no lock',
          'holds recovered before their check',
          'previous owners released',
          strict ? 'stale holds removed' : 'owners renamed by a recovery',
        ]),
      );
      expect(counts['locks passed on']).toBeGreaterThan(counts['grants']!);
      expect(counts['locks passed on after a change of master']).toBeGreaterThan(counts['failovers']!);
    },
    TIMEOUT,
  );
});

describe('passing a lock on', () => {
  const hot = PASSING_CLIMATES['passing on, hot keys'];

  it.each(Object.entries(PASSING_WITNESSES))(
    'needs the rule that %s',
    (rule, [climate, seed]) => expectNeeded([rule as Rule], seed, { habits: PASSING_CLIMATES[climate] }),
    TIMEOUT,
  );

  it(
    'tells both holders if an outsider has had the key, also where a recovery writes the lock before its check',
    () => {
      const habits = { ...hot, keys: 8, lag: 30, longestWork: 12, restart: 0.5, outsider: 1 };
      const counts = countsOf(runs(40), { habits });
      expect(counts['intrusions told']).toBeGreaterThan(0);
      expect(counts['silent losses']).toBeUndefined();

      // Few runs have an outsider just then, so this one is pinned.
      const witness = { seed: 3, numRuns: 1 };
      const without: Rule[] = ['the previous holder hears what the recovery found'];
      expect(countsOf(witness, { habits })['previous holders told']).toBeGreaterThan(0);
      expect(countsOf(witness, { habits, without })['silent losses']).toBeGreaterThan(0);
    },
    TIMEOUT,
  );

  it(
    'finds every lock while the master stays, but only if a release waits for the check',
    () => {
      const habits = { ...hot, failover: 0 };
      const counts = countsOf(runs(10), { habits });
      expect(counts['locks passed on']).toBeGreaterThan(0);
      expect(counts['checks that found no lock']).toBeUndefined();

      const hasty: Counts = {};
      firstOverlap(runs(10), { habits, counts: hasty, without: ['a release waits for the check'] });
      expect(hasty['checks that found no lock']).toBeGreaterThan(0);
    },
    TIMEOUT,
  );
});

describe('the default', () => {
  it.each(Object.entries(DEFAULT_WITNESSES))(
    'needs the rule that %s',
    (rule, [climate, seed, more]) =>
      expectNeeded([rule as Rule], seed, { habits: { ...CLIMATES[climate], ...more } }),
    TIMEOUT,
  );

  it(
    'tells every holder whose key an outsider has had, but only by the check before the retake',
    () => {
      const countsWithout = (without: Rule[]) => {
        const counts: Counts = {};
        firstOverlap(runs(40), {
          habits: { ...CLIMATES['restarts, holders away'], outsider: 0.3, lost: 0.1 },
          without,
          counts,
        });
        return counts;
      };
      const counts = countsWithout([]);
      expect(counts['intrusions told']).toBeGreaterThan(0);
      expect(counts['silent losses']).toBeUndefined();
      expect(countsWithout(['a check comes before the retake'])['silent losses']).toBeGreaterThan(0);
    },
    TIMEOUT,
  );
});

describe('a strict policy', () => {
  const strict = true;

  it.each(Object.entries(WITNESSES))(
    'needs the rule that %s',
    (rule, [climate, seed]) => expectNeeded([rule as Rule], seed, { habits: CLIMATES[climate], strict }),
    TIMEOUT,
  );

  it(
    'needs Redis to judge the recovery if an answer after a lapse counts',
    () => expectNeeded(['Redis judges the recovery', 'an answer after a lapse is void'], 13168, { strict }),
    TIMEOUT,
  );

  it(
    'needs a check in each grant even where a write stays on one server, as a void grant has still run',
    () =>
      expectNeeded(['each grant of a write checks for itself'], 27, {
        habits: { ...CLIMATES['late requests'], splitsWrites: false },
        strict,
      }),
    TIMEOUT,
  );

  it(
    'has no two conflicting holders without its spare rules either',
    () => expect(firstOverlap(runs(50), { without: SPARE, strict })).toBeUndefined(),
    TIMEOUT,
  );
});
