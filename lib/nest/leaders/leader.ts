import { isObservable } from 'rxjs';
import { LockLostError, LockUsageError, messageOf } from '../../common/errors.js';
import type { Engine } from '../../engine.js';
import type { Lock } from '../../lock/lock.js';
import { isThenable } from '../../common/thenable.js';
import type { LeaderSpec } from './while-leader.decorator.js';

export const SHORTEST_PAUSE = 500;
const LONGEST_PAUSE = 30_000;

/** One `@WhileLeader` method of one instance, and when it may run again. */
export class Leader {
  dueAt = -Infinity;
  private failures = 0;

  constructor(
    private readonly engine: Engine,
    readonly spec: LeaderSpec,
    private readonly instance: object,
  ) {}

  /** Never rejects. */
  async run(lock: Lock): Promise<void> {
    const { wheel } = this.engine;
    const startedAt = wheel.now();
    try {
      await this.invoke(lock);
    } catch (error) {
      // A loss has been logged already, and stopping because of it is no failure.
      if (!(lock.signal.aborted && isAbort(error))) {
        if (wheel.now() - startedAt > LONGEST_PAUSE) this.failures = 0;
        return this.fail(error);
      }
    }
    this.failures = 0;
    this.dueAt = wheel.now() + SHORTEST_PAUSE;
  }

  fail(error: unknown): void {
    const { callbacks, wheel } = this.engine;
    this.dueAt = wheel.now() + Math.min(SHORTEST_PAUSE * 2 ** this.failures++, LONGEST_PAUSE);
    callbacks.error(`The leader ${this.spec.method} failed: ${(error as Error)?.stack ?? messageOf(error)}`);
  }

  private async invoke(lock: Lock): Promise<void> {
    const { method, property } = this.spec;
    const returned = (this.instance as Record<string | symbol, (lock: Lock) => unknown>)[property]!(lock);
    if (isObservable(await returned)) {
      throw new LockUsageError(`${method} returned an Observable; await lastValueFrom(…) instead`);
    }
    if (!isThenable(returned)) {
      throw new LockUsageError(`${method} must be async, as the replica leads only until it ends`);
    }
  }
}

function isAbort(error: unknown): boolean {
  return error instanceof LockLostError || (error as Error | undefined)?.name === 'AbortError';
}
