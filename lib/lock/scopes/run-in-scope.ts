import { runInFrame } from '../context.js';
import { LockUsageError } from '../../common/errors.js';
import type { UserCallbacks } from '../../common/user-callbacks.js';
import { Member } from './member.js';
import type { Scope } from './scope.js';

/** Runs `work`, and keeps the locks taken under it until it ends. An error of the work wins over a loss. */
export async function runInScope<T>(
  work: (scope: Scope) => T,
  callbacks: UserCallbacks,
): Promise<Awaited<T>> {
  const member = new Member(callbacks, false);
  const { scope, frame } = member;
  let result: Awaited<T>;
  try {
    // A query builder starts when it is awaited, so that too has to happen in the scope.
    result = await runInFrame(frame, () => Promise.resolve(work(scope)));
  } catch (error) {
    await member.leave(true);
    throw error;
  }
  await member.leave(false);
  scope.assertNotLost(result);
  return result;
}

/** The scope or transaction around the running call. Throws if there is none. */
export function currentScope(): Scope {
  const scopes = Member.current()?.scopes ?? [];
  // A scope has all that the transactions inside it have, and more.
  const scope = scopes.findLast(({ isTransaction }) => !isTransaction) ?? scopes[0];
  if (scope) return scope;
  throw new LockUsageError(
    'currentScope() found no scope: it works inside a transaction, @LockScope and locks.scope, until they end',
  );
}
