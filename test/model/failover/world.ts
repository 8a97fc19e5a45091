import type { Rule } from './rules.js';

/** Time is in ticks, and every clock runs at the same rate. */
export const LEASE = 30;
export const THIRD = LEASE / 3;
export const GRACE = LEASE + THIRD;
export const RESEND_AFTER = 3;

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
  };
}

export type Habits = ReturnType<typeof drawHabits>;
export type Counts = Record<string, number>;

export interface Setup {
  readonly without?: readonly Rule[];
  /** In place of those that the seed draws. */
  readonly habits?: Partial<Habits>;
  /** What happens is added to these. */
  readonly counts?: Counts;
}

/** What the parts of one run share. */
export class World {
  now = 0;
  readonly dice: Dice;
  readonly habits: Habits;
  private readonly without: readonly Rule[];
  private readonly counts: Counts;
  private names = 0;

  constructor(seed: number, { without = [], habits, counts = {} }: Setup) {
    this.dice = new Dice(seed);
    this.habits = { ...drawHabits(this.dice), ...habits };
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
