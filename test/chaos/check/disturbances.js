import { GRACE } from '../settings.js';

/** When each process could not be expected to reach its masters. "worker0" covers each life, such as "worker0.2". */
export class Disturbances {
  #all = [];

  /** Returns the function that ends it. A death is never ended. */
  begin(who, from) {
    const disturbance = { who, from, to: Infinity };
    this.#all.push(disturbance);
    return (to) => void (disturbance.to = to);
  }

  /** How many of this worker's have been under way since then. */
  countSince(worker, since) {
    return this.#all.filter(({ who, to }) => who === worker && to > since).length;
  }

  /** The end of the first whole grace period after `since` that the process had in peace. */
  dueAt(source, since) {
    let start = since;
    // They were begun in order of time.
    for (const { who, from, to } of this.#all) {
      if (from >= start + GRACE) break;
      if (to > start && (source === who || source.startsWith(`${who}.`))) start = to;
    }
    return start + GRACE;
  }
}
