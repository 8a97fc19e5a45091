import { escaped } from './escaped.js';

// JSON leaves these as they are. Joiners stay, as they are part of words in some scripts.
const STEERING = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;

/** Users' text for a message: quoted, on one line, and not too long. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 200 ? `${text.slice(0, 200)}…` : text).replace(STEERING, escaped);
}

/** Names a bad value without printing what an object holds. */
export function describe(value: unknown): string {
  if (typeof value === 'string') return quote(value);
  if (typeof value === 'function') return 'a function';
  if (Array.isArray(value)) return 'an array';
  return typeof value === 'object' && value !== null ? 'an object' : String(value);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export type LockErrorCode =
  'LOCK_BUSY' | 'LOCK_DEADLOCK' | 'LOCK_UNAVAILABLE' | 'LOCK_LOST' | 'LOCK_KEY' | 'LOCK_USAGE';

export interface LockErrorOptions {
  key?: string;
  cause?: unknown;
}

/** The base of every error that this package raises. */
export abstract class LockError extends Error {
  abstract readonly code: LockErrorCode;
  /** The key concerned, without `keyPrefix`, if there is one. */
  readonly key: string | undefined;

  constructor(message: string, { key, cause }: LockErrorOptions = {}) {
    super(
      key === undefined ? message : `Lock ${quote(key)}: ${message}`,
      cause === undefined ? {} : { cause },
    );
    this.key = key;
  }

  /** @internal What a GraphQL server sends its client. Nest runs no filters on a field resolver by default. */
  get extensions(): object {
    return { code: this.code };
  }

  /** @internal */
  set extensions(value: object) {
    Object.defineProperty(this, 'extensions', {
      value,
      configurable: true,
      enumerable: true,
      writable: true,
    });
  }
}

/** Someone else held the lock for the whole wait. */
export class LockBusyError extends LockError {
  override readonly name = 'LockBusyError';
  readonly code = 'LOCK_BUSY';
}

/** The wait was in a circle of waits, and was ended so that the others can go on. */
export class LockDeadlockError extends LockError {
  override readonly name = 'LockDeadlockError';
  readonly code = 'LOCK_DEADLOCK';
}

/** Redis did not answer or refused, or the application is shutting down. */
export class LockUnavailableError extends LockError {
  override readonly name = 'LockUnavailableError';
  readonly code = 'LOCK_UNAVAILABLE';
}

export type LockLostReason =
  | 'expired'
  | 'max-hold-time'
  | 'not-renewed'
  | 'removed'
  | 'shutdown'
  | 'released'
  | 'spent-ticket'
  | 'unread'
  | 'bypassed';

const LOSSES: Record<LockLostReason, string> = {
  expired: 'its lease ran out',
  'max-hold-time': 'it reached maxHoldTime',
  'not-renewed': 'no renewal was confirmed in time, as Redis was out of reach or this process stood still',
  removed: 'Redis no longer has it: it was forced, deleted or evicted, or Redis lost data',
  shutdown: 'the application shut down before the work ended',
  released: 'it has been released',
  'spent-ticket': 'its ticket has expired or was used',
  unread: 'the stream that held it waited a whole lease for its reader; holdStream: true lets it wait',
  bypassed: "Redis was out of reach, so the work runs without it, as onUnavailable: 'run' allows",
};

export const FORCED = 'an operator forced its release';

/** The lock ended while its work ran. */
export class LockLostError extends LockError {
  override readonly name = 'LockLostError';
  readonly code = 'LOCK_LOST';
  readonly reason: LockLostReason;
  /** What the work returned, if it ran to its end. */
  readonly result: unknown;

  constructor(
    reason: LockLostReason,
    options: LockErrorOptions & { result?: unknown; forced?: boolean } = {},
  ) {
    const why = options.forced && reason === 'removed' ? FORCED : LOSSES[reason];
    super(`not held${reason === 'bypassed' ? '' : ' any more'}: ${why}`, options);
    this.reason = reason;
    this.result = options.result;
  }
}

/** The key, or a value for one of its placeholders, is unusable. */
export class LockKeyError extends LockError {
  override readonly name = 'LockKeyError';
  readonly code = 'LOCK_KEY';
  /** Whether the value came from an incoming request, which makes it the client's mistake. */
  readonly fromRequest: boolean;

  constructor(message: string, options: LockErrorOptions & { fromRequest?: boolean } = {}) {
    super(message, options);
    this.fromRequest = options.fromRequest ?? false;
  }
}

/** A bad option or combination, a nesting that cannot work, or a key that holds other data. */
export class LockUsageError extends LockError {
  override readonly name = 'LockUsageError';
  readonly code = 'LOCK_USAGE';
}
