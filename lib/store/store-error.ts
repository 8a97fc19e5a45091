import { type LockError, LockUnavailableError, LockUsageError } from '../common/errors.js';

/**
 * `transient`: asking again may help. `refused`: it will not. `misuse`: the key is not what the caller thinks.
 * `disagreement`: other processes have other settings.
 */
export type Fault = 'transient' | 'refused' | 'misuse' | 'disagreement';

/** The cause of an error from a store that is well, but grants nothing for now. */
export class Pause extends Error {
  constructor(
    message: string,
    readonly retryIn: number,
    /** Every call waits through it, whatever its `waitTime`. */
    readonly short: boolean,
  ) {
    super(message);
  }
}

const outageErrors = new WeakSet<object>();

/** Whether a caller's error came of an outage. */
export function isOutageError(error: unknown): boolean {
  return outageErrors.has(error as object);
}

export class StoreError extends Error {
  override readonly name = 'StoreError';

  constructor(
    message: string,
    readonly fault: Fault,
    /** Whether the operation may have taken effect. */
    readonly reached: boolean,
    cause?: unknown,
    /** The store is out of reach, as opposed to turning this process or this operation away. */
    readonly outage = false,
  ) {
    super(message, cause === undefined ? {} : { cause });
  }

  static timedOut(timeout: number): StoreError {
    return new StoreError(`Redis did not answer within ${timeout} ms`, 'transient', false, undefined, true);
  }

  static otherData(cause?: unknown): StoreError {
    return new StoreError(
      'the key holds other data than a lock; use another key or keyPrefix',
      'misuse',
      false,
      cause,
    );
  }

  static otherPermits(permits: number): StoreError {
    return new StoreError(`its holders took it with permits: ${permits}`, 'misuse', false);
  }

  get isShortPause(): boolean {
    return this.cause instanceof Pause && this.cause.short;
  }

  /** What a caller gets. */
  toLockError(key: string | undefined): LockError {
    const Kind =
      this.fault === 'misuse' || this.fault === 'disagreement' ? LockUsageError : LockUnavailableError;
    const error = new Kind(this.message, { key, cause: this.cause ?? this });
    if (this.outage) outageErrors.add(error);
    return error;
  }
}
