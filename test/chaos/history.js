import { Checker } from './check/checker.js';
import { now } from './clock.js';

/** Merges the workers' reports, and gives the checker their events in order of time. Keeps only the last moments. */
export class History {
  counts = {};
  /** For each name, the times that were measured. */
  timings = {};
  grants = 0;
  #pending = [];
  #checkedUpTo = -Infinity;
  /** For each source, the time before which it has nothing more to tell. */
  #completeUpTo = new Map();

  constructor(protection) {
    this.checker = new Checker(protection);
  }

  /** Nothing from now on is checked until the source reports or is closed. */
  open(source, since = now()) {
    this.#completeUpTo.set(source, since);
  }

  add(source, { events, counts, violations, completeUpTo }) {
    for (const event of events) this.#pending.push({ ...event, source });
    for (const [name, count] of Object.entries(counts)) this.count(name, count);
    for (const { kind, detail } of violations) this.violation(kind, `${source}: ${detail}`);
    this.#completeUpTo.set(source, completeUpTo);
    this.#advance();
  }

  close(source) {
    this.#completeUpTo.delete(source);
    this.#advance();
  }

  count(name, count = 1) {
    this.counts[name] = (this.counts[name] ?? 0) + count;
    if (name.startsWith('granted:')) this.grants += count;
  }

  time(name, duration) {
    (this.timings[name] ??= []).push(duration);
  }

  violation(kind, detail) {
    this.checker.violation(kind, detail);
  }

  #advance() {
    const upTo = Math.min(...this.#completeUpTo.values());
    if (upTo === this.#checkedUpTo) return;
    this.#checkedUpTo = upTo;
    const ready = this.#pending.filter(({ from }) => from < upTo);
    this.#pending = this.#pending.filter(({ from }) => from >= upTo);
    for (const event of ready.sort((a, b) => a.from - b.from)) this.checker.check(event);
  }
}
