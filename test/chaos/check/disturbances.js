import { GRACE } from '../settings.js';

// A process gets nothing done between two that are closer than this.
const SHORTEST_BREAK = 100;

/** When each process could not be expected to reach its masters. "worker0" covers each life, such as "worker0.2". */
export class Disturbances {
  /** In order of `from`. */
  #all = [];

  /** Returns the function that ends it. A death is never ended. */
  begin(who, from) {
    const disturbance = { who, from, to: Infinity };
    this.#all.splice(this.#all.findLastIndex((other) => other.from <= from) + 1, 0, disturbance);
    return (to) => void (disturbance.to = to);
  }

  /** How many of this worker's have been under way since then. */
  countSince(worker, since) {
    return this.#all.filter(({ who, to }) => who === worker && to > since).length;
  }

  /** The end of the first whole `period` after `since` that the process had in peace. */
  dueAt(source, since, period = GRACE) {
    let start = since;
    for (const { from, to } of this.#of(source, since)) {
      if (from >= start + period) break;
      start = Math.max(start, to);
    }
    return start + period;
  }

  /** The longest time without a break between `since` and `until`. `more` are further `{ from, to }` of this process. */
  longestBetween(source, since, until, more = []) {
    let [longest, start, end] = [0, -Infinity, -Infinity];
    for (const { from, to } of [...this.#of(source, since), ...more].sort((a, b) => a.from - b.from)) {
      if (from > end + SHORTEST_BREAK) start = Math.max(from, since);
      end = Math.max(end, to);
      longest = Math.max(longest, Math.min(end, until) - start);
    }
    return longest;
  }

  #of(source, since) {
    return this.#all.filter(({ who, to }) => to > since && (source === who || source.startsWith(`${who}.`)));
  }
}
