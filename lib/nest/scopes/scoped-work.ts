import { types } from 'node:util';
import { isObservable } from 'rxjs';
import { LockUsageError } from '../../common/errors.js';
import type { UserCallbacks } from '../../common/user-callbacks.js';
import { runInScope } from '../../lock/scopes/scope.js';
import type { Scope } from '../../lock/scopes/scope.js';

/** `what` names the work in messages. */
export function assertScopable(work: unknown, what: string): void {
  if (typeof work !== 'function')
    throw new LockUsageError(`${what} must be a function, such as () => this.pay(), not its result`);
  if (types.isGeneratorFunction(work))
    throw new LockUsageError(`${what} is a generator, whose body would run after the scope's end`);
}

export async function runScoped<T>(
  work: (scope: Scope) => T,
  what: string,
  callbacks: UserCallbacks,
): Promise<Awaited<T>> {
  assertScopable(work, what);
  const result = await runInScope(work, callbacks);
  if (isObservable(result)) {
    throw new LockUsageError(
      `${what} returned an Observable, whose work would run after the scope's end. Return lastValueFrom(…) instead`,
    );
  }
  return result;
}
