import type { Call } from '../lock/call.js';
import type { Calls } from '../lock/calls.js';
import { Budget, namesOf } from './budget.js';
import type { Hold } from '../watchdog/hold.js';
import type { Holds } from '../watchdog/holds.js';
import type { GroupEntry } from './format.js';

/** A little under the second after which the reporter first looks, as a grant comes after its call. */
const LEAST_AGE = 950;
// So that the readers of one awaited key do not crowd out the holders of the others.
const MOST_PER_AWAITED_KEY = 50;

/** The calls that have waited long enough, oldest first, and their groups. Younger calls only add to a group. */
export function collectWaits(calls: Calls, now: number): { old: Call[]; groups: GroupEntry[]; cut: boolean } {
  const budget = new Budget();
  const groups = new Map<string, GroupEntry[]>();
  const old: Call[] = [];
  for (let call = calls.first; call; call = call.next) {
    const { wait, options, startedAt } = call;
    const young = now - startedAt < LEAST_AGE;
    if ((young && groups.size === 0) || !budget.step()) break;
    if (!wait?.queued || call.mustUnwind) continue;
    const [{ key }, { mode }, { name, method }] = [wait, options, namesOf(options)];
    const ofKey = groups.get(key) ?? [];
    const group = ofKey.find((each) => each.mode === mode && each.name === name && each.method === method);
    if (group) group.count++;
    else if (!young && budget.add(key.length))
      groups.set(key, [
        ...ofKey,
        { key, mode, name, method, count: 1, longestWait: Math.round(now - startedAt) },
      ]);
    if (!young) old.push(call);
  }
  return { old, groups: [...groups.values()].flat(), cut: budget.cut };
}

/** The holds that have lasted long enough: those of awaited keys, and then the oldest. */
export function collectHolds(
  holds: Holds,
  awaited: Iterable<string>,
  now: number,
): { old: Hold[]; cut: boolean } {
  const budget = new Budget();
  const old = new Set<Hold>();
  const take = (first: Hold | undefined, most: number): void => {
    for (let hold = first, left = most; hold && left > 0 && !budget.cut && budget.step(); hold = hold.next) {
      // Without an entry, its release is under way.
      if (old.has(hold) || hold.depth === 0 || now - hold.grantedAt < LEAST_AGE) continue;
      if (budget.add(hold.claim.key.length)) old.add(hold);
      left--;
    }
  };
  for (const key of awaited) take(holds.first(key), MOST_PER_AWAITED_KEY);
  for (const { first } of holds.byAge()) {
    if (budget.cut) break;
    take(first, Infinity);
  }
  return { old: [...old], cut: budget.cut };
}
