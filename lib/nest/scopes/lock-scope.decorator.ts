import { Logger } from '@nestjs/common';
import { LockUsageError } from '../../common/errors.js';
import { UserCallbacks } from '../../common/user-callbacks.js';
import { LOG_CONTEXT } from '../../common/logger.js';
import { methodName, replaceMethod } from '../decorator/method.js';
import { assertScopable, runScoped } from './scoped-work.js';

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

    function scoped(this: unknown, ...args: unknown[]): Promise<unknown> {
      return runScoped(() => original.apply(this, args), name, callbacks);
    }
    replaceMethod(descriptor, scoped);
  };
}
