import type { Duration } from '../common/option-reader.js';
import { printAs } from '../common/printed.js';
import { assertWork, Lock, summaryOf } from './lock.js';

const views = new WeakMap<Lock, Map<string, KeyView>>();

/** The same object each time. */
export function viewOf(lock: Lock, key: string, owner: string): Lock {
  const known = views.get(lock) ?? new Map<string, KeyView>();
  const view = known.get(key) ?? new KeyView(lock, key, owner);
  views.set(lock, known.set(key, view));
  return view;
}

/** For one of several users of a lock, who may be told to stop before the others. */
export function viewWithSignal(lock: Lock, signal: AbortSignal): Lock {
  return new KeyView(lock, lock.key, lock.owner, signal);
}

/** A lock on several keys, seen from one of them. Whatever is done to it is done to the whole lock. */
class KeyView extends Lock {
  constructor(
    private readonly whole: Lock,
    readonly key: string,
    readonly owner: string,
    private readonly ownSignal?: AbortSignal,
  ) {
    super();
  }

  get keys(): readonly string[] {
    return this.whole.keys;
  }

  get held(): boolean {
    return this.whole.held;
  }

  get signal(): AbortSignal {
    // Read in any case, as that finds a lease that has run out.
    const { signal } = this.whole;
    return this.ownSignal ?? signal;
  }

  get fencingToken(): number | undefined {
    return this.fencingTokens.get(this.key);
  }

  get fencingTokens(): ReadonlyMap<string, number> {
    return this.whole.fencingTokens;
  }

  assertHeld(): void {
    this.whole.assertHeld();
  }

  extend(duration: Duration): Promise<void> {
    return this.whole.extend(duration);
  }

  async run<T>(work: (lock: Lock) => T): Promise<Awaited<T>> {
    assertWork(work, this.key);
    return await this.whole.run(() => work(this));
  }

  override detach(duration: Duration): Promise<string> {
    return this.whole.detach(duration);
  }

  release(): Promise<void> {
    return this.whole.release();
  }
}

printAs(KeyView, summaryOf);
