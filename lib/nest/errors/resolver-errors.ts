import { LockError } from '../../common/errors.js';
import { isThenable } from '../../common/thenable.js';
import { hasMethods } from '../libraries/fields.js';
import { forGraphqlClient } from './lock-error.filter.js';

type Resolver = (...args: unknown[]) => unknown;

/** The provider of @nestjs/graphql that makes the schema's resolvers of the app's methods. */
interface ResolversExplorer {
  createContextCallback(...args: unknown[]): Resolver;
}

/**
 * Nest runs no filter on a field resolver by default, nor on the promises in a list, and a GraphQL server sends an
 * error's message to its client. This hides the key in the lock errors of every resolver. Field middleware would
 * do too, but makes every field asynchronous. Call it before the GraphQL module's `onModuleInit`.
 */
export function guardResolvers(providers: readonly unknown[]): void {
  for (const explorer of new Set(providers.filter(isResolversExplorer))) {
    const create = explorer.createContextCallback.bind(explorer);
    explorer.createContextCallback = (...context) => {
      const resolver = create(...context);
      return (...args) => {
        try {
          return guard(resolver(...args));
        } catch (error) {
          return rethrow(error);
        }
      };
    };
  }
}

function isResolversExplorer(provider: unknown): provider is ResolversExplorer {
  try {
    return hasMethods(provider, 'createContextCallback', 'registerFieldMiddlewareIfExists');
  } catch {
    // A proxy may throw at any look.
    return false;
  }
}

function guard(result: unknown): unknown {
  if (isThenable(result)) return Promise.resolve(result).then(guard, rethrow);
  if (Array.isArray(result)) return result.some(mayFail) ? result.map(guard) : result;
  // GraphQL takes a returned error for a thrown one, and applications' filters return theirs.
  return result instanceof LockError ? forGraphqlClient(result) : result;
}

function mayFail(item: unknown): boolean {
  return isThenable(item) || item instanceof LockError;
}

function rethrow(error: unknown): never {
  throw error instanceof LockError ? forGraphqlClient(error) : error;
}
