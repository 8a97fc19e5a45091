import { setMaxListeners } from 'node:events';
import { isObservable } from 'rxjs';
import { LockLostError, type LockLostReason, LockUsageError, messageOf } from '../../common/errors.js';
import { isThenable } from '../../common/thenable.js';
import { type Scheduler, type Timer, timerFor } from '../../common/timer.js';
import { outsideCalls } from '../../common/user-callbacks.js';
import type { Engine } from '../../engine.js';
import type { LockContext } from '../../lock/call.js';
import type { HeldLock } from '../../lock/held-lock.js';
import { type Lock, viewWithSignal } from '../../lock/lock.js';
import { usualSpelling } from '../../lock/spellings.js';
import type { LeaderSpec } from './while-leader.decorator.js';

/** The locks of each service's running terms. */
const leads = new WeakMap<LockContext, Set<HeldLock>>();

/** A leader whose signal has aborted has been told to stop, though it may keep the key until it has. */
export function isLeader(context: LockContext, key: string): boolean {
  const usual = usualSpelling(key);
  return [...(leads.get(context) ?? [])].some(
    (lock) => lock.entryOf(usual) && lock.held && !lock.signal.aborted,
  );
}

/** One hold of a leader key. It lasts while any method runs, and restarts a method that ends before the others. */
export class Term {
  private running = 0;
  private over = false;
  private readonly pauses = new Set<Timer>();
  private onOver!: () => void;

  constructor(
    private readonly lock: HeldLock,
    private readonly wheel: Scheduler,
  ) {}

  /** Resolves once no method runs any more. */
  serve(leaders: readonly Leader[]): Promise<void> {
    if (leaders[0]!.spec.shared) {
      // Each method adds a listener, and Node would warn from the eleventh on.
      setMaxListeners(0, this.lock.signal);
      // One method must not free the lock under the others.
      const release = async (): Promise<void> => this.abort('released');
      const detach = (): Promise<string> =>
        Promise.reject(
          new LockUsageError('it cannot be detached by a shared leader', { key: this.lock.key }),
        );
      Object.defineProperties(this.lock, { release: { value: release }, detach: { value: detach } });
    }
    const { context } = this.lock;
    leads.set(context, (leads.get(context) ?? new Set()).add(this.lock));
    return new Promise((resolve) => {
      this.onOver = resolve;
      for (const leader of [...leaders]) this.start(leader);
      this.endIfIdle();
    });
  }

  start(leader: Leader): void {
    const { lock } = this;
    if (this.over || !lock.held || lock.signal.aborted) return;
    // This method joined after the lock was requested without a token. End the term, so that the next gets one.
    if (leader.spec.options.fencing && lock.fencingToken === undefined) return this.abort('released');
    if (leader.dueAt > this.wheel.now()) return this.startWhenDue(leader);
    this.running++;
    void this.run(leader);
  }

  /** Tells the methods to stop. */
  abort(reason: LockLostReason): void {
    this.lock.abort(new LockLostError(reason, { key: this.lock.key }));
  }

  private async run(leader: Leader): Promise<void> {
    const { lock } = this;
    // What a shared method has started must stop before it starts again, though the term goes on.
    const own = lock.context.callbacks.guardedController();
    const follow = (): void => own.abort(lock.signal.reason);
    lock.signal.addEventListener('abort', follow);
    try {
      await outsideCalls(() =>
        lock.run(() => leader.run(leader.spec.shared ? viewWithSignal(lock, own.signal) : lock)),
      );
    } catch {
      // Only a loss gets here, and it has been logged.
    }
    lock.signal.removeEventListener('abort', follow);
    outsideCalls(() => own.abort(new LockLostError('released', { key: lock.key })));
    this.running--;
    this.endIfIdle();
    this.start(leader);
  }

  private startWhenDue(leader: Leader): void {
    const timer = timerFor(() => {
      this.pauses.delete(timer);
      this.start(leader);
    });
    this.pauses.add(timer);
    this.wheel.schedule(timer, leader.dueAt);
  }

  private endIfIdle(): void {
    if (this.running > 0) return;
    this.over = true;
    leads.get(this.lock.context)!.delete(this.lock);
    this.abort('released');
    for (const timer of this.pauses) this.wheel.cancel(timer);
    this.onOver();
  }
}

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
