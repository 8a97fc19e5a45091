import { Oracle } from './oracle.js';
import type { Rule } from './rules.js';

/** Time is in ticks, and every clock runs at the same rate. */
export const LEASE = 30;
export const THIRD = LEASE / 3;
export const GRACE = LEASE + THIRD;
export const RESEND_AFTER = 3;
/** 2 s and 1 s in the library. Doubled here, as a message can take a tick and a resend three. */
export const GATHER = 4;
export const BEAT = 2;
export const FORGET = 2 * LEASE;
/** 25 ms in the library. Long enough here for a failover and its recovery to fit in. */
export const FRESH = THIRD;

const { floor, imul } = Math;

export class Dice {
  constructor(private state: number) {}

  chance(probability: number) {
    return this.next() < probability;
  }

  below(limit: number) {
    return floor(this.next() * limit);
  }

  pick<T>(choices: readonly T[]) {
    return choices[this.below(choices.length)]!;
  }

  /** A counter through an integer hash, so that neighbouring seeds have nothing in common. */
  private next() {
    let bits = (this.state = (this.state + 0x9e3779b9) | 0);
    bits = imul(bits ^ (bits >>> 16), 0x85ebca6b);
    bits = imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  }
}

export type Mode = 'write' | 'read' | 'permit';

/** Each run has its own mix. Most holes need two or three faults to be frequent, and the others to keep out of the way. */
function drawHabits(dice: Dice) {
  return {
    processes: dice.pick([2, 3, 4]),
    keys: dice.pick([1, 2, 4]),
    modes: dice.pick<Mode[]>([['write'], ['write', 'read'], ['permit']]),
    leases: dice.pick([[6], [LEASE], [6, LEASE, 100], [6, 100], [100]]),
    longestWork: dice.pick([4, 20, 90]),
    handsOver: dice.pick([0, 0.6]),
    detaches: dice.pick([0, 0.4]),
    keeps: dice.pick([0, 0, 0.4]),

    failover: dice.pick([0.01, 0.03]),
    nextFailover: dice.pick([0, 0.15]),
    restart: dice.pick([0, 0, 0.2, 0.6]),
    lag: dice.pick([4, 45]),
    leavesDeposed: dice.pick([0.03, 0.3, 1]),
    goesBack: dice.pick([0, 0.2]),

    lost: dice.pick([0, 0.03, 0.15]),
    late: dice.pick([0, 0.03, 0.15]),
    longestDelay: dice.pick([8, 50]),
    cut: dice.pick([0, 0.01]),
    pause: dice.pick([0, 0.01]),
    block: dice.pick([0, 0.04]),
    crash: dice.pick([0, 0.004]),
    /** Ticks between two starts of a further process. */
    newcomerEvery: Infinity,
    /** Whether the commands of one write can go to different servers. */
    splitsWrites: true,
    /** The chance that a caller with the same terms waits when a hold ends. */
    passesOn: 0,
  };
}

const STEADY = { starts: 0, exits: 0, leaves: 0, freeze: 0, memberLeases: [LEASE], youngAtFirst: false };

/** What the short pauses of the default are exposed to. */
function drawChurn(dice: Dice) {
  return {
    /** The chance in each tick that a process starts, and for each process that it ends in one of three ways. */
    starts: dice.pick([0, 0.02, 0.1]),
    exits: dice.pick([0, 0.005, 0.02]),
    leaves: dice.pick([0, 0.02]),
    freeze: dice.pick([0, 0, 0.004]),
    memberLeases: dice.pick([[LEASE], [LEASE], [LEASE, 1.5 * LEASE]]),
    youngAtFirst: dice.chance(0.5),
    /** A client that takes no part, and the loss of the roster alone. */
    outsider: 0,
    evicts: 0,
  };
}

export type Habits = ReturnType<typeof drawHabits> & ReturnType<typeof drawChurn>;
export type Counts = Record<string, number>;

export interface Setup {
  /** The policy of `safeFailover: true`, in place of the default one. */
  readonly strict?: boolean;
  readonly without?: readonly Rule[];
  /** In place of those that the seed draws. */
  readonly habits?: Partial<Habits>;
  /** What happens is added to these. */
  readonly counts?: Counts;
}

/** What the parts of one run share. */
export class World {
  now = 0;
  readonly strict: boolean;
  readonly oracle: Oracle;
  readonly dice: Dice;
  /** For the habits of `drawChurn`, so that a change to those leaves the other runs as they are. */
  readonly churn: Dice;
  readonly habits: Habits;
  private readonly without: readonly Rule[];
  private readonly counts: Counts;
  private names = 0;

  constructor(seed: number, { without = [], habits, counts = {}, strict = false }: Setup) {
    this.strict = strict;
    this.oracle = new Oracle(this);
    this.dice = new Dice(seed);
    this.churn = new Dice(~seed);
    this.habits = { ...drawHabits(this.dice), ...drawChurn(this.churn), ...(strict && STEADY), ...habits };
    this.without = without;
    this.counts = counts;
  }

  obeys(rule: Rule) {
    return !this.without.includes(rule);
  }

  /** For an identity, a process, an owner or a stamp. Never 0. */
  newName() {
    return ++this.names;
  }

  count(event: string) {
    this.counts[event] = (this.counts[event] ?? 0) + 1;
  }
}
