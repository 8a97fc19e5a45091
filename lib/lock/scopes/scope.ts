import { LockUsageError } from '../../common/errors.js';
import type { UserCallbacks } from '../../common/user-callbacks.js';
import type { Branch } from '../branch.js';
import type { Call } from '../call.js';
import { currentFrame, type Frame, frameFor, runInFrame } from '../context.js';
import type { HoldEntry } from '../hold-entry.js';
import { OpenScope } from './open-scope.js';
import { ScopedCall } from './scoped-call.js';

/** The locks that are kept until a unit of work ends. */
export interface Scope {
  /** Aborts with a `LockLostError` when any of the scope's locks is lost, and before the release if its work throws. */
  readonly signal: AbortSignal;
  /** Throws a `LockLostError` if one of them was lost, or the scope has ended. It reads the clock. */
  assertHeld(): void;
}

/** Runs `work`, and keeps the locks taken under it until it ends. An error of the work wins over a loss. */
export async function runInScope<T>(
  work: (scope: Scope) => T,
  callbacks: UserCallbacks,
): Promise<Awaited<T>> {
  const run = new ScopeRun(callbacks, false);
  const { scope, frame } = run;
  let result: Awaited<T>;
  try {
    // A query builder starts when it is awaited, so that too has to happen in the scope.
    result = await runInFrame(frame, () => Promise.resolve(work(scope)));
  } catch (error) {
    await run.leave(true);
    throw error;
  }
  await run.leave(false);
  scope.assertNotLost(result);
  return result;
}

/** The scope or transaction around the running call. Throws if there is none. */
export function currentScope(): Scope {
  const scopes = ScopeRun.current()?.scopes ?? [];
  // A scope has all that the transactions inside it have, and more.
  const scope = scopes.findLast(({ isTransaction }) => !isTransaction) ?? scopes[0];
  if (scope) return scope;
  throw new LockUsageError(
    'currentScope() found no scope: it works inside a transaction, @LockScope and locks.scope, until they end',
  );
}

/** One piece of work in a scope. What it starts after its own end belongs to the work around it, if any is left. */
export class ScopeRun {
  readonly scope: OpenScope;
  /** For its work. */
  readonly frame: Frame;
  private running = true;
  private outer = ScopeRun.current();
  /** The nearest run around it that is in another scope. */
  private beyond: ScopeRun | undefined;

  /** A scope joins the scope around it. A transaction commits by itself, so it neither joins nor is joined. */
  constructor(callbacks: UserCallbacks, isTransaction: boolean) {
    const { outer } = this;
    // Work that keeps starting its own successor would otherwise grow the chain for ever.
    if (outer) [outer.outer, outer.beyond] = [outer.outer?.nearestRunning(), outer.beyond?.nearestRunning()];
    const joins = outer && !isTransaction && !outer.scope.isTransaction;
    this.scope = joins ? outer.scope : new OpenScope(callbacks, isTransaction);
    this.beyond = joins ? outer.beyond : outer;
    this.scope.join();
    this.frame = { ...frameFor(undefined), scope: this };
  }

  static current(): ScopeRun | undefined {
    return currentFrame()?.scope?.nearestRunning();
  }

  /** Those that have not ended, outermost first. */
  get scopes(): OpenScope[] {
    const scopes = new Set<OpenScope>();
    for (let run = this.nearestRunning(); run; run = run.beyond?.nearestRunning()) scopes.add(run.scope);
    return [...scopes].reverse();
  }

  /** The outermost that has not ended. */
  get keeper(): OpenScope | undefined {
    return this.scopes[0];
  }

  get inTransaction(): boolean {
    return this.scopes.some(({ isTransaction }) => isTransaction);
  }

  /** Undefined once all the scopes have ended. */
  admit(call: Call): ScopedCall | undefined {
    const { scopes } = this;
    return scopes.length > 0 ? new ScopedCall(scopes, call) : undefined;
  }

  /** Work under the scopes relies on these entries, wherever they were taken. */
  relyOn(entries: readonly HoldEntry[], branch: Branch | undefined): void {
    for (const scope of this.scopes) scope.relyOn(entries, branch);
  }

  /** Never rejects. Call it in the async context of the work's caller. */
  leave(failed: boolean): Promise<void> {
    const { scope } = this;
    this.running = false;
    const left = scope.leave(failed);
    if (!scope.open && !scope.isTransaction && !this.keeper)
      for (const kept of scope.services.values()) kept.checkTransaction();
    return left;
  }

  private nearestRunning(): ScopeRun | undefined {
    return this.running ? this : this.outer?.nearestRunning();
  }
}
