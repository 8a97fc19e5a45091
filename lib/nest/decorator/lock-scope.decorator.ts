import { types } from 'node:util';
import { Logger } from '@nestjs/common';
import { isObservable } from 'rxjs';
import { LockUsageError } from '../../common/errors.js';
import { LOG_CONTEXT } from '../../common/logger.js';
import { UserCallbacks } from '../../common/user-callbacks.js';
import { runInScope, type Scope } from '../../lock/scopes/scope.js';
import type { LockSpec } from './lock-spec.js';
import { methodName, replaceMethod, SPEC } from './method.js';

/**
 * Keeps every lock that is taken under the method until the method ends. Write it above a transaction's decorator,
 * so that the releases come after the commit.
 */
export function LockScope(): <Method extends (...args: never[]) => PromiseLike<unknown>>(
  target: object,
  property: string | symbol,
  descriptor: TypedPropertyDescriptor<Method>,
) => void;
export function LockScope(
  ...given: unknown[]
): (target: object, property: string | symbol, descriptor: PropertyDescriptor) => void {
  if (given.length > 0) throw new LockUsageError('Write @LockScope(), with parentheses and nothing in them');
  // A scope belongs to no service, so its class needs nothing injected.
  const callbacks = new UserCallbacks(new Logger(LOG_CONTEXT));
  return (target, property, descriptor) => {
    const name = methodName(target, property, 'LockScope', descriptor);
    const original = descriptor.value as (...args: unknown[]) => unknown;
    assertScopable(original, name);
    if ((Reflect.getMetadata(SPEC, original) as LockSpec | undefined)?.sharedRuns)
      throw new LockUsageError(
        `${name} has coalesce, but no call in a scope shares a run. Write @LockScope() below @DistributedLock`,
      );

    function scoped(this: unknown, ...args: unknown[]): Promise<unknown> {
      return runScoped(() => original.apply(this, args), name, callbacks);
    }
    replaceMethod(descriptor, scoped);
  };
}

/** `what` names the work in messages. */
function assertScopable(work: unknown, what: string): void {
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
