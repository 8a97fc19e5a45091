import { addAbortListener } from 'node:events';
import { Queue } from '../common/queue.js';
import type { Wait } from './wait.js';

/** A wait's link in the list of all waits. Its own links are for its line. */
export class Place {
  previous: Place | undefined = undefined;
  next: Place | undefined = undefined;

  constructor(readonly wait: Wait) {}
}

/** Every wait under way, so that a signal or the shutdown can end it. */
export class Waits {
  size = 0;
  private readonly places = new Queue<Place>();
  // One listener per signal: an EventTarget gets slow with many, and warns of a leak.
  private readonly bySignal = new Map<AbortSignal, { waits: Set<Wait>; listener: Disposable }>();

  all(): Wait[] {
    return this.places.toArray().map(({ wait }) => wait);
  }

  add(wait: Wait): void {
    this.size++;
    this.places.add(wait.place);
    const { signal } = wait.call;
    if (!signal) return;
    const known = this.bySignal.get(signal);
    if (known) return void known.waits.add(wait);
    const waits = new Set([wait]);
    const listener = addAbortListener(signal, () => failAll([...waits], () => signal.reason));
    this.bySignal.set(signal, { waits, listener });
  }

  remove(wait: Wait): void {
    this.size--;
    this.places.remove(wait.place);
    const { signal } = wait.call;
    if (!signal) return;
    const { waits, listener } = this.bySignal.get(signal)!;
    waits.delete(wait);
    if (waits.size > 0) return;
    listener[Symbol.dispose]();
    this.bySignal.delete(signal);
  }
}

export function failAll(waits: Wait[], errorFor: (wait: Wait) => unknown): void {
  // Marked first, or the end of one would bring the next to the front of its line, or hand it a lock.
  for (const wait of waits) wait.doomed = true;
  for (const wait of waits) wait.fail(errorFor(wait));
}
