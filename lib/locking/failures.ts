import { type LockError, LockUnavailableError, LockUsageError } from '../common/errors.js';
import type { StoreError } from '../store/lock-store.js';

export function toLockError(error: StoreError, key: string | undefined): LockError {
  const Kind = error.fault === 'misuse' ? LockUsageError : LockUnavailableError;
  return new Kind(error.message, { key, cause: error.cause ?? error });
}

export function shuttingDown(key: string): LockUnavailableError {
  return new LockUnavailableError('the application is shutting down', { key });
}
