import type { DeadlockWait } from '../common/events.js';
import type { BlockedWait, StuckHold, WaitReport } from './format.js';

export interface Member {
  readonly report: WaitReport;
  readonly wait: BlockedWait;
}

export interface Deadlock {
  /** In the order of the circle. The first is the one to fail, if it `throws`. */
  readonly members: Member[];
  /** Younger waits that are just like the first, and so close the same circle. They fail with it. */
  readonly twins: Member[];
  readonly circle: DeadlockWait[];
}

const MOST_DEADLOCKS = 50;

/**
 * Adds waits in an order on which all processes agree, and takes out each that completes a deadlock. So every circle
 * has one such wait, and a younger one that only some processes have heard of does not change which.
 */
export function findDeadlocks(reports: readonly WaitReport[]): Deadlock[] {
  const confirmed = reports.flatMap((report) =>
    report.waits.blocked.filter(({ seen }) => seen).map((wait) => ({ report, wait })),
  );
  const found: Deadlock[] = [];
  let stuck = stuckAmong(confirmed).sort(byTurnToFail);
  for (let round = 0; stuck.length > 0 && round < MOST_DEADLOCKS; round++) {
    const smallest = smallestDeadlock(stuck);
    const last = smallest.at(-1)!;
    const members = circleThrough(last, new Graph(smallest));
    // Of calls under the same holds, only some may have the turn that a re-entry waits for.
    const alike = members.some(({ wait }) => wait.behind) ? [] : twinsOf(last, stuck);
    const twins = alike.filter((twin) => metInTime([twin, ...members]));
    if (metInTime(members)) found.push({ members, twins, circle: members.map(describe) });
    const out = new Set([last, ...alike]);
    stuck = stuckAmong(stuck.filter((member) => !out.has(member)));
  }
  return found;
}

function twinsOf(first: Member, sorted: Member[]): Member[] {
  const traitsOf = ({ wait }: Member): string => JSON.stringify([wishOf(wait), wait.throws, wait.holds]);
  const traits = traitsOf(first);
  return sorted
    .slice(sorted.indexOf(first) + 1)
    .filter(({ report, wait }) => report === first.report && wait.key === first.wait.key && !wait.behind)
    .filter((member) => traitsOf(member) === traits);
}

/** Waits with the same wish have the same blockers. */
const wishOf = ({ mode, permits, weight, key }: BlockedWait): string => `${mode} ${permits} ${weight} ${key}`;

/** Who keeps whom waiting, among some waits. */
class Graph {
  private readonly holds = new Map<string, [StuckHold, Member][]>();
  private readonly writers = new Map<string, Member[]>();
  private readonly byId = new Map<string, Member>();
  // Or many waits for a key with many holders would cost their product, on the loop that renews the locks.
  private readonly byWish = new Map<string, Member[]>();

  constructor(members: readonly Member[]) {
    for (const member of members) {
      const { wait, report } = member;
      this.byId.set(`${report.clientId} ${wait.id}`, member);
      for (const hold of wait.holds) append(this.holds, hold.key, [hold, member]);
      if (wait.mode === 'write' && !wait.behind) append(this.writers, wait.key, member);
    }
  }

  /** Empty if it can get its key while none of these waits ends. */
  blockersOf({ wait, report }: Member): Member[] {
    if (wait.behind) return wait.behind.flatMap((id) => this.byId.get(`${report.clientId} ${id}`) ?? []);
    const wish = wishOf(wait);
    const blockers = this.byWish.get(wish) ?? this.blockersAtKey(wait);
    this.byWish.set(wish, blockers);
    return blockers;
  }

  private blockersAtKey(wait: BlockedWait): Member[] {
    const holds = this.holds.get(wait.key) ?? [];
    const shares = wait.mode === 'read' || wait.mode === 'semaphore';
    const inTheWay = shares ? holds.filter(([{ mode }]) => mode !== wait.mode) : holds;
    if (inTheWay.length > 0) return inTheWay.map(([, member]) => member);
    if (wait.mode === 'read') return this.writers.get(wait.key) ?? [];
    // One hold may be around several waits.
    const weights = new Map(holds.map(([{ owner, weight }]) => [owner, weight]));
    const needed = [...weights.values()].reduce((sum, weight) => sum + weight, wait.weight);
    return needed > wait.permits ? holds.map(([, member]) => member) : [];
  }
}

/** Drops the waits that something else will end, and then those that only waited for them. */
function stuckAmong(members: Member[]): Member[] {
  for (let left = members; ;) {
    const graph = new Graph(left);
    const stuck = left.filter((member) => graph.blockersOf(member).length > 0);
    if (stuck.length === left.length) return stuck;
    left = stuck;
  }
}

/** What is stuck among the fewest first waits that have a deadlock. There would be none without the last. */
function smallestDeadlock(stuck: Member[]): Member[] {
  let [tooFew, enough] = [0, stuck.length];
  while (enough - tooFew > 1) {
    const middle = (tooFew + enough) >> 1;
    if (stuckAmong(stuck.slice(0, middle)).length > 0) enough = middle;
    else tooFew = middle;
  }
  return stuckAmong(stuck.slice(0, enough));
}

/** The shortest, by a search in breadth. */
function circleThrough(start: Member, graph: Graph): Member[] {
  const paths = new Map([[start, [start]]]);
  for (const [member, path] of paths) {
    for (const next of graph.blockersOf(member)) {
      if (next === start) return path;
      if (!paths.has(next)) paths.set(next, [...path, next]);
    }
  }
  throw new Error('A wait that completes a deadlock is on no circle');
}

/** Reports are of different moments. Each wait must have been seen by the time of the oldest, or they may never have met. */
function metInTime(members: Member[]): boolean {
  const oldest = Math.min(...members.map(({ report }) => report.at));
  return members.every(({ wait }) => wait.seen!.at <= oldest);
}

/** The last is the first to fail: the youngest that may, and rather one that holds something than a writer that does not. */
function byTurnToFail(a: Member, b: Member): number {
  const rank = ({ wait }: Member): number => (wait.throws ? 1 + Math.min(wait.holds.length, 1) : 0);
  const [one, other] = [a.report.clientId, b.report.clientId];
  const byProcess = Number(one > other) - Number(one < other);
  return rank(a) - rank(b) || a.wait.seen!.since - b.wait.seen!.since || byProcess || a.wait.id - b.wait.id;
}

function describe({
  wait: { key, mode, name, method, seen },
  report: { at, age, waits },
}: Member): DeadlockWait {
  const waitedFor = Math.round(at + age - seen!.since);
  return { key, mode, name, method, instance: waits.instance, pid: waits.pid, waitedFor };
}

function append<T>(lists: Map<string, T[]>, key: string, value: T): void {
  if (!lists.get(key)?.push(value)) lists.set(key, [value]);
}
