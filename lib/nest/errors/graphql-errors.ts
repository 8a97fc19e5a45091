import { LockError } from '../../common/errors.js';
import { isThenable } from '../../common/thenable.js';
import { wrapResolvers } from '../nest-internals.js';
import { logIfHidden, toHttpException } from './http-exception.js';

/**
 * GraphQL servers send an error's message and `extensions` to the client. This is not an `HttpException`, because
 * Nest's Apollo driver would overwrite its code.
 */
export function toGraphqlError(error: LockError): Error {
  const exception = toHttpException(error);
  logIfHidden(error, exception, true);
  return Object.assign(new Error(exception.message, { cause: error }), {
    extensions: { code: error.code, status: exception.getStatus(), originalError: exception.getResponse() },
  });
}

/**
 * Hides the key in the lock errors of every resolver. The global filter is not enough: by default Nest runs no filter
 * on a field resolver, nor on the promises in a list. Field middleware would make every field asynchronous.
 */
export function guardResolvers(providers: readonly unknown[]): void {
  wrapResolvers(providers, (resolver) => (...args) => {
    try {
      return guard(resolver(...args));
    } catch (error) {
      return rethrow(error);
    }
  });
}

function guard(result: unknown): unknown {
  if (isThenable(result)) return Promise.resolve(result).then(guard, rethrow);
  if (Array.isArray(result)) return result.some(mayFail) ? result.map(guard) : result;
  // An application's filter may return the error, which GraphQL treats as thrown.
  return result instanceof LockError ? toGraphqlError(result) : result;
}

function mayFail(item: unknown): boolean {
  return isThenable(item) || item instanceof LockError;
}

function rethrow(error: unknown): never {
  throw error instanceof LockError ? toGraphqlError(error) : error;
}
