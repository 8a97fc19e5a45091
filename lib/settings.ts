import { hostname } from 'node:os';
import { getHeapStatistics } from 'node:v8';
import * as v from 'valibot';
import { describe } from './common/errors.js';
import type { CallSettings } from './lock/call.js';
import { WATCHDOG_TIMEOUTS } from './lock/options.js';
import {
  asCount,
  asDuration,
  asFlag,
  asLimit,
  COUNTS,
  type Duration,
  type DurationRange,
  durationsIn,
  FLAG_VALUES,
  LIMITS,
  OptionReader,
} from './common/option-reader.js';
import { type FailoverPolicy, policyFor } from './failover/policy.js';
import type { ReportSettings } from './reports/reporter.js';
import type { RedisStoreSettings } from './store/redis-store.js';

/** The module's options, but for the connection. */
export interface LockSettings {
  /** Put before every key. `''` shares locks with Redisson. Default `'lock:'`. */
  keyPrefix?: string;
  /** The default for the call option: the lease of a lock without `leaseTime`, renewed every third of it. Default 30 s. */
  watchdogTimeout?: Duration;
  /** The default for the call option: for how long a thread renews locks while the event loop is blocked. Default 0. */
  maxBlockTime?: Duration;
  /** The default for the call option. Default 30 s. */
  waitTime?: Duration;
  /** The default for the call option. Default: the whole `waitTime`. */
  outageWaitTime?: Duration;
  /**
   * While this many calls wait for a lock or for Redis, further calls get `LockUnavailableError`.
   * Default 100,000, or one for each 8 KB of a heap limit under 800 MB.
   */
  maxWaiters?: number | string;
  /** The longest wait for one answer from Redis. Default 3 s. */
  storeTimeout?: Duration;
  /** How long shutdown waits for running holders. Default 10 s. */
  shutdownTimeout?: Duration;
  /** The default for the call option, in the modes that have tokens. Default `false`. */
  fencing?: boolean;
  /** How long an idle token counter is kept. Default 1 h, or `Infinity` when `keyPrefix` is `''`. */
  fencingRetention?: Duration;
  /** A grant or renewal counts only once `count` replicas have it, within `timeout` (default `storeTimeout` / 3). */
  replicas?: { count: number | string; timeout?: Duration };
  /** Names this replica in `explain`, `overview` and deadlocks. Default: the host name. */
  instanceName?: string;
  /** `false` stops telling Redis of long holds and waits, and with that the search for deadlocks. Default `true`. */
  reports?: boolean;
  /** The default for the call option. Default: `'throw'` inside a transaction or scope, and else `'wait'`. */
  onDeadlock?: 'wait' | 'throw';
  /**
   * By default, holders take their locks again after a failover or restart, before others are granted any. `true` (a lease
   * of 30 s) or a lease makes that strict, with longer pauses, and `false` turns it off.
   */
  safeFailover?: boolean | Duration;
  /** `false` stops the transactions of the app's database clients from keeping their locks. Default `true`. */
  transactions?: boolean;
  /** Whether the caller is in a database transaction. A lock that is released in one is warned about. */
  inTransaction?: () => boolean;
}

export type Settings = CallSettings &
  ReportSettings &
  RedisStoreSettings & { readonly safeFailover: FailoverPolicy | undefined; readonly transactions: boolean };

// Each message below completes "<option> must be".

/** Accepts what `convert` does, such as the text of an environment variable. */
function converted<T>(
  allowed: string,
  convert: (value: unknown) => T | undefined,
): v.GenericSchema<unknown, T> {
  return v.pipe(
    v.unknown(),
    v.check((value) => convert(value) !== undefined, allowed),
    v.transform((value) => convert(value)!),
  );
}

const duration = (range: DurationRange) => converted(durationsIn(range), (value) => asDuration(value, range));
const timeLimit = duration({ min: 0, infinite: true });
const flag = converted(FLAG_VALUES, asFlag);
const text = v.string('a string');
const callback = <T>(result: string) =>
  v.custom<T>((value) => typeof value === 'function', `a function that gives ${result}`);
const FAILOVER_LEASES = { min: 200 };

// A waiting call takes up to 4 KB, and waiters must not fill more than half of a small heap.
const HEAP_PER_WAITER = 8000;
const defaultMaxWaiters = (): number =>
  Math.min(100_000, Math.floor(getHeapStatistics().heap_size_limit / HEAP_PER_WAITER));

const OPTIONS = v.object({
  keyPrefix: v.optional(text, 'lock:'),
  watchdogTimeout: v.optional(duration(WATCHDOG_TIMEOUTS), 30_000),
  maxBlockTime: v.optional(timeLimit, 0),
  waitTime: v.optional(timeLimit, 30_000),
  outageWaitTime: v.optional(timeLimit, Infinity),
  maxWaiters: v.optional(converted(LIMITS, asLimit), defaultMaxWaiters),
  storeTimeout: v.optional(duration({ min: 10 }), 3000),
  shutdownTimeout: v.optional(timeLimit, 10_000),
  fencing: v.optional(flag, false),
  fencingRetention: v.optional(duration({ min: 1, infinite: true })),
  replicas: v.optional(v.custom<object>((value) => typeof value === 'object', '{ count, timeout }')),
  safeFailover: v.optional(
    converted(
      `true, false, or ${durationsIn(FAILOVER_LEASES)}`,
      (value) => asFlag(value) ?? asDuration(value, FAILOVER_LEASES),
    ),
  ),
  batchAcrossKeys: v.optional(flag, true),
  credentials: v.optional(callback<Settings['credentials']>('{ username, password }')),
  transactions: v.optional(flag, true),
  inTransaction: v.optional(callback<() => boolean>('true or false')),
  instanceName: v.optional(v.pipe(text, v.trim())),
  reports: v.optional(flag, true),
  onDeadlock: v.optional(v.picklist(['wait', 'throw'], 'one of wait, throw')),
});

// The connection checks `redis`, which may hold a password and stays out of the settings.
const NAMES = ['redis', ...Object.keys(OPTIONS.entries)];

const REPLICAS = v.object({
  count: converted(COUNTS, asCount),
  timeout: v.optional(duration({ min: 1 })),
});

export function parseSettings(options: unknown): Settings {
  const { safeFailover, ...given } = parse(OPTIONS, new OptionReader(options, NAMES));
  return {
    ...given,
    credentials: given.credentials,
    inTransaction: given.inTransaction,
    onDeadlock: given.onDeadlock,
    instanceName: given.instanceName || hostname(),
    // Redisson would start an expired counter again at 1.
    fencingRetention: given.fencingRetention ?? (given.keyPrefix === '' ? Infinity : 3_600_000),
    replicas: given.replicas && parseReplicas(given.replicas, given.storeTimeout),
    safeFailover:
      safeFailover === false
        ? undefined
        : policyFor(safeFailover === true ? 30_000 : safeFailover, given.watchdogTimeout),
  };
}

function parseReplicas(options: object, storeTimeout: number): Settings['replicas'] {
  const path = 'replicas.';
  const reader = new OptionReader(options, Object.keys(REPLICAS.entries), { path });
  const { count, timeout = Math.ceil(storeTimeout / 3) } = parse(REPLICAS, reader, path);
  if (timeout >= storeTimeout)
    reader.fail(`replicas.timeout must be below storeTimeout, which is ${storeTimeout} ms`);
  return { count, timeout };
}

/** The reader has refused unknown names, and reads `null` as absent, as it does for call options. */
function parse<Schema extends v.ObjectSchema<v.ObjectEntries, undefined>>(
  schema: Schema,
  reader: OptionReader,
  path = '',
): v.InferOutput<Schema> {
  const names = Object.keys(schema.entries);
  const result = v.safeParse(schema, Object.fromEntries(names.map((name) => [name, reader.raw(name)])));
  if (result.success) return result.output;
  const [issue] = result.issues;
  const name = path + v.getDotPath(issue);
  if (issue.input === undefined) return reader.fail(`${name} is required`);
  // A password, or a URL with one, may have been given for the wrong option.
  const maybeSecret = name === 'credentials' || (typeof issue.input === 'string' && /[@=]/.test(issue.input));
  return reader.fail(
    `${name} must be ${issue.message}; got ${maybeSecret ? typeof issue.input : describe(issue.input)}`,
  );
}
