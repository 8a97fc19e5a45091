import { type LockMode, MODES, MOST_WEIGHT, RULES, type Share } from '../common/mode.js';
import { asLimit, type Duration, type DurationRange, LIMITS, OptionReader } from '../common/option-reader.js';

export interface LockOptions {
  /** How long to wait for the lock. 0 is one attempt; `Infinity` is allowed. */
  waitTime?: Duration;
  /** How much of `waitTime` to wait while Redis is out of reach. 0 fails at once in a known outage. */
  outageWaitTime?: Duration;
  /** If this many calls of this process already wait for the key, the lock counts as busy at once. */
  maxWaiters?: number | string;
  /** The lock expires after this long and is not renewed. Absent or `-1`: the watchdog renews it. */
  leaseTime?: Duration;
  /** The lease that the watchdog renews, and so how long a killed holder keeps the key. Default: the module's. */
  watchdogTimeout?: Duration;
  /** A thread renews the lock while the event loop is blocked, for at most this long at a stretch. 0 is off. */
  maxBlockTime?: Duration;
  /** Cancels the wait. The call rejects with the signal's reason. */
  signal?: AbortSignal;
  /** `false` competes as a new owner even inside a hold of the same key. `true` re-enters even if it is not awaited. */
  reentrant?: boolean;
  /** Counted from the outermost grant, it caps every renewal, nested lease and `extend`. */
  maxHoldTime?: Duration;
  /** The key stays taken at least this long after the grant. The caller does not wait for it. */
  holdAtLeast?: Duration;
  /** Gives an exclusive, fair or write hold a token that rises with each grant. */
  fencing?: boolean;
  /** Default `'exclusive'`. */
  mode?: LockMode;
  /** How many may hold a `'semaphore'` at once. */
  permits?: number | string;
  /** How many of the `permits` this call takes, all or none. Default 1, at most 1000. */
  weight?: number | string;
  /** `false` lets `permits` differ from that of the holders, if they have all said so too. */
  strictPermits?: boolean;
  /** `'throw'` lets this call's wait fail with `LockDeadlockError`, if it is the youngest such in a circle of waits. */
  onDeadlock?: 'wait' | 'throw';
  /** Labels this call's events, spans and metrics. Keep ids out of it. */
  name?: string;
}

/** For a call that runs the work itself. */
export interface WithLockOptions extends LockOptions {
  /** A stream that the work returns keeps the lock. `false` says that it needs none, and `true` holds any async iterable, however long it waits for its reader. */
  holdStream?: boolean;
  /** `'run'` runs the work without the lock when Redis is out of reach. For locks that only save work. */
  onUnavailable?: 'throw' | 'run';
}

/** Checked options. What is undefined is left to the module's settings. */
export interface CallOptions {
  readonly waitTime: number | undefined;
  readonly outageWaitTime: number | undefined;
  readonly maxWaiters: number;
  readonly leaseTime: number | undefined;
  readonly watchdogTimeout: number | undefined;
  readonly maxBlockTime: number | undefined;
  readonly signal: AbortSignal | undefined;
  readonly reentrant: boolean;
  /** The caller has thought about re-entry, so whether the call is awaited does not count. */
  readonly reentrantStated: boolean;
  readonly maxHoldTime: number;
  readonly holdAtLeast: number;
  readonly fencing: boolean | undefined;
  readonly mode: LockMode;
  readonly permits: number;
  readonly share: Share | undefined;
  readonly onDeadlock: 'wait' | 'throw' | undefined;
  readonly name: string | undefined;
  readonly holdStream: boolean | undefined;
  readonly onUnavailable: 'throw' | 'run';
  /** `Class.method`, where a decorator takes the lock. */
  readonly method?: string;
  /** For each key that is taken as another spelling: the key as it was written. */
  readonly spellings?: ReadonlyMap<string, string>;
  /** The library's own call, of which observers hear nothing. */
  readonly unobserved?: true;
}

const OPTION_NAMES: readonly (keyof LockOptions)[] = [
  'waitTime',
  'outageWaitTime',
  'maxWaiters',
  'leaseTime',
  'watchdogTimeout',
  'maxBlockTime',
  'signal',
  'reentrant',
  'maxHoldTime',
  'holdAtLeast',
  'fencing',
  'mode',
  'permits',
  'weight',
  'strictPermits',
  'onDeadlock',
  'name',
];

export const WORK_OPTION_NAMES: readonly (keyof WithLockOptions)[] = [
  ...OPTION_NAMES,
  'holdStream',
  'onUnavailable',
];

export const WATCHDOG_TIMEOUTS: DurationRange = { min: 200 };

const DEFAULTS = readOptions(new OptionReader({}, OPTION_NAMES));

export function parseOptions(
  options: unknown,
  key: string | undefined,
  names: readonly string[] = OPTION_NAMES,
): CallOptions {
  if (options === undefined || options === null) return DEFAULTS;
  return readOptions(new OptionReader(options, names, { key }));
}

export function readOptions(read: OptionReader): CallOptions {
  const wantsWatchdog = read.raw('leaseTime') === -1 || read.raw('leaseTime') === '-1';
  const options: CallOptions = {
    waitTime: read.duration('waitTime', { min: 0, infinite: true }),
    outageWaitTime: read.duration('outageWaitTime', { min: 0, infinite: true }),
    maxWaiters: read.read('maxWaiters', LIMITS, asLimit) ?? Infinity,
    leaseTime: wantsWatchdog ? undefined : read.duration('leaseTime', { min: 1 }),
    watchdogTimeout: read.duration('watchdogTimeout', WATCHDOG_TIMEOUTS),
    maxBlockTime: read.duration('maxBlockTime', { min: 0, infinite: true }),
    signal: read.read('signal', 'an AbortSignal', (value) => (isSignal(value) ? value : undefined)),
    reentrant: read.flag('reentrant') ?? true,
    reentrantStated: read.has('reentrant'),
    maxHoldTime: read.duration('maxHoldTime', { min: 1, infinite: true }) ?? Infinity,
    holdAtLeast: read.duration('holdAtLeast', { min: 0 }) ?? 0,
    fencing: read.flag('fencing'),
    mode: read.oneOf('mode', MODES) ?? 'exclusive',
    permits: read.count('permits') ?? 0,
    share: readShare(read),
    onDeadlock: read.oneOf('onDeadlock', ['wait', 'throw']),
    name: read.text('name'),
    holdStream: read.flag('holdStream'),
    onUnavailable: read.oneOf('onUnavailable', ['throw', 'run']) ?? 'throw',
  };
  const { mode, permits, fencing, holdAtLeast, leaseTime = Infinity, maxHoldTime } = options;
  const { counted, sole } = RULES[mode];
  if (counted && permits === 0) read.fail(`mode '${mode}' needs permits`);
  if (!counted && permits > 0) read.fail("permits needs mode 'semaphore'");
  if (!counted && read.has('weight')) read.fail("weight needs mode 'semaphore'");
  if (!counted && read.has('strictPermits')) read.fail("strictPermits needs mode 'semaphore'");
  const weight = options.share?.weight ?? 0;
  if (weight > permits) read.fail(`weight is ${weight}, so it would never fit in permits: ${permits}`);
  if (weight > MOST_WEIGHT) read.fail(`weight must not be above ${MOST_WEIGHT}; count in larger units`);
  if (fencing && !sole) read.fail(`fencing needs a sole holder, and mode '${mode}' has several`);
  if (leaseTime < Infinity && (options.watchdogTimeout || options.maxBlockTime))
    read.fail('a leaseTime is never renewed, so it takes no watchdogTimeout or maxBlockTime');
  if (holdAtLeast > leaseTime) read.fail('holdAtLeast must not be above leaseTime');
  if (holdAtLeast > maxHoldTime) read.fail('holdAtLeast must not be above maxHoldTime');
  return options;
}

function readShare(read: OptionReader): Share | undefined {
  const weight = read.count('weight') ?? 1;
  const strict = read.flag('strictPermits') ?? true;
  return weight === 1 && strict ? undefined : { weight, strict };
}

// By shape, as test environments bring an AbortSignal class of their own.
function isSignal(value: unknown): value is AbortSignal {
  return typeof value === 'object' && value !== null && 'aborted' in value && 'addEventListener' in value;
}
