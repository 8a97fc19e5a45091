import { AsyncResource } from 'node:async_hooks';
import { addAbortListener } from 'node:events';
import { types } from 'node:util';
import { LockBusyError, LockUnavailableError } from '../../common/errors.js';
import type { Engine } from '../../engine.js';
import { currentFrame, findFrame, findFrameOf } from '../../lock/context.js';
import type { WorkLock } from '../../lock/lock.js';
import type { CallOptions } from '../../lock/options.js';
import { ScopeRun } from '../../lock/scopes/scope.js';
import { requestFor } from '../../lock/spellings.js';
import type { LockSpec, SpelledKeys } from './lock-spec.js';
import type { Grant } from './route.js';

/** The newest call gets the lock, and the others a function that gives its outcome. Undefined is a skip. */
export type Part = Grant | (() => Promise<unknown>) | undefined;

interface Caller {
  readonly since: number;
  readonly holdsLock: boolean;
  /** In the caller's async context, from which deadlock detection and tracing read. */
  acquire(waitTime: number): Promise<WorkLock | null>;
  answer(part: Part | Promise<never>): void;
}

/** The runs of one method that have not begun. */
export class SharedRuns {
  // By class: a subclass may do other work in the same method, but request-scoped instances do the same.
  private readonly byClass = new WeakMap<object, Map<string, SharedRun>>();

  constructor(private readonly spec: LockSpec) {}

  /** Undefined if the call has to run by itself. */
  join(
    engine: Engine,
    instance: unknown,
    keys: SpelledKeys,
    terms: CallOptions,
    cancel: AbortSignal | undefined,
  ): Promise<Part> | undefined {
    if (cancel?.aborted || isBound(engine, requestFor(keys.written, terms, keys.others).keys))
      return undefined;
    // By itself, it is refused like any call.
    if (engine.calls.size + engine.calls.sharing >= engine.settings.maxWaiters) return undefined;
    const type = typeof instance === 'function' ? instance : (instance?.constructor ?? this);
    const runs = this.byClass.get(type) ?? new Map<string, SharedRun>();
    this.byClass.set(type, runs);
    const id = JSON.stringify([engine.clientId, keys.written]);
    const run = runs.get(id) ?? new SharedRun(engine, terms, () => runs.get(id) === run && runs.delete(id));
    runs.set(id, run);
    return run.join(
      (waitTime, signal) => this.spec.acquire(engine, keys, [signal], { ...terms, waitTime }),
      cancel,
    );
  }
}

/** The call would re-enter a key, or its work belongs to a scope or transaction. */
function isBound({ context, settings, callbacks }: Engine, keys: readonly string[]): boolean {
  if (ScopeRun.current()) return true;
  if (keys.some((key) => findFrameOf(key, currentFrame(), (lock) => lock.context === context))) return true;
  let answer: unknown;
  callbacks.run('The inTransaction option', () => (answer = settings.inTransaction?.()));
  return Boolean(answer) && !types.isPromise(answer);
}

/** Calls that wait for one run. The oldest waits for the lock on behalf of all, and the next goes on if it gives up. */
class SharedRun {
  /** Oldest first. All have the same `waitTime`, so that is also the order of their deadlines. */
  private readonly callers = new Set<Caller>();
  private readonly abandoned = new AbortController();
  private readonly waitTime: number;

  /** After `close`, calls join another run. */
  constructor(
    private readonly engine: Engine,
    terms: CallOptions,
    private readonly close: () => void,
  ) {
    this.waitTime = terms.waitTime ?? engine.settings.waitTime;
  }

  join(
    acquire: (waitTime: number, signal: AbortSignal) => Promise<WorkLock | null>,
    cancel: AbortSignal | undefined,
  ): Promise<Part> {
    const { callers, abandoned } = this;
    const context = new AsyncResource('DistributedLock');
    return new Promise((resolve) => {
      const caller: Caller = {
        since: this.engine.wheel.now(),
        holdsLock: findFrame(currentFrame(), (lock) => lock.held) !== undefined,
        acquire: (waitTime) => context.runInAsyncScope(acquire, undefined, waitTime, abandoned.signal),
        answer: (part) => {
          if (callers.delete(caller) && callers.size > 0) this.engine.calls.sharing--;
          listener?.[Symbol.dispose]();
          resolve(part);
        },
      };
      const leave = (): void => {
        caller.answer(Promise.reject(cancel!.reason));
        if (callers.size > 0) return;
        this.close();
        abandoned.abort(cancel!.reason);
      };
      const listener = cancel && addAbortListener(cancel, leave);
      if (callers.add(caller).size === 1) void this.wait();
      else this.engine.calls.sharing++;
    });
  }

  private async wait(): Promise<void> {
    let retried = false;
    for (const oldest of this.callers) {
      try {
        const lock = await oldest.acquire(
          Math.max(Math.ceil(this.waitTime - (retried ? this.ageOf(oldest) : 0)), 0),
        );
        if (lock) return this.begin(lock);
        this.giveUp(
          oldest,
          (caller) => this.isLate(caller),
          () => undefined,
        );
      } catch (error) {
        this.fail(oldest, error, retried);
      }
      retried = true;
    }
    this.close();
  }

  private begin(lock: WorkLock): void {
    this.close();
    const others = [...this.callers];
    const newest = others.pop();
    if (!newest) return void lock.close();
    // From here on no call can leave, as no call can once its work has begun.
    const outcome = new Promise<{ run: Promise<unknown> }>((share) =>
      newest.answer({ lock, share: (run) => share({ run }) }),
    );
    for (const caller of others) caller.answer(async () => (await outcome).run);
  }

  private fail(oldest: Caller, error: unknown, retried: boolean): void {
    const busy = error instanceof LockBusyError;
    // Work that holds a lock still gets others during a shutdown.
    const exempt = ({ holdsLock }: Caller): boolean => holdsLock && this.engine.calls.phase !== 'running';
    const unavailable = error instanceof LockUnavailableError;
    // An outage that has used up one call's `waitTime` may still end within that of a later call.
    const timedOut = busy || (unavailable && this.isLate(oldest));
    this.giveUp(
      oldest,
      (caller) => (timedOut ? this.isLate(caller) : unavailable && !exempt(caller)),
      (caller) => {
        // The error of a later wait counts only that wait's time.
        if (!busy || !retried || !this.isLate(caller)) return Promise.reject(error);
        const message = `still busy after ${Math.round(this.ageOf(caller))} ms`;
        return Promise.reject(new LockBusyError(message, { key: error.key, cause: error }));
      },
    );
  }

  /** Answers the caller that has waited, and those after it whose own wait would end the same way at once. */
  private giveUp(
    oldest: Caller,
    endsAlike: (caller: Caller) => boolean,
    answerFor: (caller: Caller) => Promise<never> | undefined,
  ): void {
    for (const caller of this.callers) {
      if (caller !== oldest && !endsAlike(caller)) return;
      caller.answer(answerFor(caller));
    }
  }

  private ageOf({ since }: Caller): number {
    return this.engine.wheel.now() - since;
  }

  private isLate(caller: Caller): boolean {
    return this.ageOf(caller) >= this.waitTime;
  }
}
