import { addAbortListener } from 'node:events';
import type { Wait } from './wait.js';

/** Every wait under way, so that a signal or the shutdown can end it. */
export class Waits {
  private readonly waits = new Set<Wait>();
  // One listener per signal: an EventTarget gets slow with many, and warns of a leak.
  private readonly bySignal = new Map<AbortSignal, { waits: Set<Wait>; listener: Disposable }>();

  get size(): number {
    return this.waits.size;
  }

  all(): Wait[] {
    return [...this.waits];
  }

  add(wait: Wait): void {
    this.waits.add(wait);
    const { signal } = wait.call;
    if (!signal) return;
    const known = this.bySignal.get(signal);
    if (known) return void known.waits.add(wait);
    const waits = new Set([wait]);
    const listener = addAbortListener(signal, () => failAll([...waits], () => signal.reason));
    this.bySignal.set(signal, { waits, listener });
  }

  remove(wait: Wait): void {
    this.waits.delete(wait);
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
