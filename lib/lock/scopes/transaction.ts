import { awaitedFrom, currentFrame, runAsBranch, runInFrame } from '../context.js';
import type { UserCallbacks } from '../../common/user-callbacks.js';
import { RULES } from '../../common/mode.js';
import { isThenable } from '../../common/thenable.js';
import { harmsWork, type Hold } from '../../watchdog/hold.js';
import { ScopeRun } from './scope.js';

/**
 * Keeps the locks that are taken in a database transaction until it has committed or rolled back. `begin` calls the
 * library's method with the callback that it is given. What is no promise is returned as it is, by both.
 */
export function runTransaction<A extends unknown[]>(
  begin: (callback: (...args: A) => unknown) => unknown,
  callback: (...args: A) => unknown,
  callbacks: UserCallbacks,
): unknown {
  return runAsBranch(() => runInTransaction(new ScopeRun(callbacks, true), begin, callback, callbacks));
}

function runInTransaction<A extends unknown[]>(
  run: ScopeRun,
  begin: (callback: (...args: A) => unknown) => unknown,
  callback: (...args: A) => unknown,
  callbacks: UserCallbacks,
): unknown {
  function guarded(this: unknown, ...args: A): unknown {
    // The library may have a context of its own inside ours, or call back from that of a pool.
    const inside = ScopeRun.current()?.scopes.includes(run.scope);
    return runInFrame(inside ? currentFrame() : run.frame, () => {
      const result = callback.apply(this, args);
      return isThenable(result) ? confirmAfter(Promise.resolve(result), run) : result;
    });
  }

  let outcome: unknown;
  try {
    // The library's own hooks, such as those after a commit, re-enter what the transaction still keeps.
    outcome = runInFrame(run.frame, () => {
      const returned = begin(guarded);
      return isThenable(returned) ? Promise.resolve(returned) : returned;
    });
  } catch (error) {
    void run.leave(true);
    throw error;
  }
  if (isThenable(outcome)) return leaveAfter(outcome as Promise<unknown>, run, callbacks);
  void run.leave(false);
  return outcome;
}

/** Rejects if a lock was lost, which rolls the transaction back. Only Redis knows of a removal. */
async function confirmAfter(work: Promise<unknown>, run: ScopeRun): Promise<unknown> {
  const result = await work;
  const holds = [...holdsReliedOn(run)].filter(({ claim }) => RULES[claim.mode].sole);
  const alive = holds.filter((hold) => hold.alive);
  // If Redis does not answer, the leases decide.
  await Promise.all(alive.map((hold) => new Promise((resolve) => hold.prolong(0, 'call', resolve))));
  const lost = holds.find((hold) => harmsWork(hold, true));
  if (lost) throw lost.lostError();
  return result;
}

/** The transaction's own, and those of the locks and scopes around it that wait for it. */
function holdsReliedOn({ frame, scope, scopes }: ScopeRun): Set<Hold> {
  const from = awaitedFrom(frame);
  const holds = new Set(scope.losses.holds.keys());
  for (const { id, losses } of scopes) if (id > from) for (const hold of losses.holds.keys()) holds.add(hold);
  for (let around = frame.outer; around && around.id > from; around = around.outer)
    if (around.lock?.open) for (const { hold } of around.lock.entries) holds.add(hold);
  return holds;
}

/** A transaction that has committed resolves whatever is found then, or its caller would retry it. */
async function leaveAfter(
  transaction: Promise<unknown>,
  run: ScopeRun,
  callbacks: UserCallbacks,
): Promise<unknown> {
  let result: unknown;
  try {
    result = await transaction;
  } catch (error) {
    await run.leave(true);
    throw error;
  }
  await run.leave(false);
  const lost = run.scope.losses.find()?.lostError();
  if (lost) callbacks.error(`A transaction has committed, but may have run beside another. ${lost.message}`);
  return result;
}
