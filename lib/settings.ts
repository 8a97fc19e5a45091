import { hostname } from 'node:os';
import type { CallSettings } from './lock/call.js';
import { WATCHDOG_TIMEOUTS } from './lock/options.js';
import { type Duration, OptionReader } from './common/option-reader.js';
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

const NAMES = [
  'redis',
  'keyPrefix',
  'watchdogTimeout',
  'maxBlockTime',
  'waitTime',
  'outageWaitTime',
  'storeTimeout',
  'shutdownTimeout',
  'fencing',
  'fencingRetention',
  'replicas',
  'safeFailover',
  'batchAcrossKeys',
  'credentials',
  'transactions',
  'inTransaction',
  'instanceName',
  'reports',
  'onDeadlock',
];

export function parseSettings(options: unknown): Settings {
  const read = new OptionReader(options, NAMES);
  const keyPrefix = read.text('keyPrefix') ?? 'lock:';
  const storeTimeout = read.duration('storeTimeout', { min: 10 }) ?? 3000;
  const watchdogTimeout = read.duration('watchdogTimeout', WATCHDOG_TIMEOUTS) ?? 30_000;
  return {
    keyPrefix,
    storeTimeout,
    watchdogTimeout,
    maxBlockTime: read.duration('maxBlockTime', { min: 0, infinite: true }) ?? 0,
    waitTime: read.duration('waitTime', { min: 0, infinite: true }) ?? 30_000,
    outageWaitTime: read.duration('outageWaitTime', { min: 0, infinite: true }) ?? Infinity,
    shutdownTimeout: read.duration('shutdownTimeout', { min: 0, infinite: true }) ?? 10_000,
    fencing: read.flag('fencing') ?? false,
    batchAcrossKeys: read.flag('batchAcrossKeys') ?? true,
    instanceName: read.text('instanceName')?.trim() || hostname(),
    reports: read.flag('reports') ?? true,
    onDeadlock: read.oneOf('onDeadlock', ['wait', 'throw']),
    credentials: parseCredentials(read),
    safeFailover: parseSafeFailover(read, watchdogTimeout),
    transactions: read.flag('transactions') ?? true,
    inTransaction: read.read('inTransaction', 'a function that gives true or false', (value) =>
      typeof value === 'function' ? (value as () => boolean) : undefined,
    ),
    // Redisson would start an expired counter again at 1.
    fencingRetention:
      read.duration('fencingRetention', { min: 1, infinite: true }) ??
      (keyPrefix === '' ? Infinity : 3_600_000),
    replicas: read.read('replicas', '{ count, timeout }', (value) =>
      typeof value === 'object' ? parseReplicas(value, storeTimeout) : undefined,
    ),
  };
}

function parseCredentials(read: OptionReader): Settings['credentials'] {
  const value = read.raw('credentials');
  if (value === undefined || typeof value === 'function') return value as Settings['credentials'];
  // Only the type, as the value may be the password itself.
  return read.fail(`credentials must be a function that gives { username, password }; got ${typeof value}`);
}

function parseSafeFailover(read: OptionReader, watchdogTimeout: number): FailoverPolicy | undefined {
  const value = read.flagOrDuration('safeFailover', { min: 200 });
  return value === false ? undefined : policyFor(value === true ? 30_000 : value, watchdogTimeout);
}

function parseReplicas(options: unknown, storeTimeout: number): Settings['replicas'] {
  const read = new OptionReader(options, ['count', 'timeout'], { path: 'replicas.' });
  const count = read.count('count') ?? read.fail('replicas.count is required');
  const timeout = read.duration('timeout', { min: 1 }) ?? Math.ceil(storeTimeout / 3);
  if (timeout >= storeTimeout)
    read.fail(`replicas.timeout must be below storeTimeout, which is ${storeTimeout} ms`);
  return { count, timeout };
}
