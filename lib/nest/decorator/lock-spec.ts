import { describe, type LockBusyError, LockKeyError, LockUsageError } from '../../common/errors.js';
import { RULES, weightOf } from '../../common/mode.js';
import { asCount, COUNTS, OptionReader } from '../../common/option-reader.js';
import { isThenable } from '../../common/thenable.js';
import type { Engine } from '../../engine.js';
import { assertMeant, fitsAsKey, type Keys, parseKey, parseKeys, parseNewKey } from '../../lock/keys.js';
import type { WorkLock } from '../../lock/lock.js';
import {
  type CallOptions,
  readOptions,
  type WithLockOptions,
  WORK_OPTION_NAMES,
} from '../../lock/options.js';
import type { OtherSpellings } from '../../lock/spellings.js';
import { checkGenerator } from '../../lock/streams/hold-result.js';
import { type KeySources, KeyTemplate, TemplateKeyError } from '../keys/key-template.js';
import { nameMethod } from './method.js';
import { SharedRuns } from './shared-run.js';

export interface DistributedLockOptions extends WithLockOptions {
  /** `'skip'` resolves to `undefined` when the lock is busy, and makes `waitTime` default to 0. */
  onBusy?: 'throw' | 'skip';
  /** One replica runs each tick of `@Cron`, or of `@Interval` with `onBusy: 'skip'`. `false` runs it on each in turn. */
  oncePerTick?: boolean;
  /** The calls that wait for one key in this process share one run, with the newest arguments, and its result. */
  coalesce?: boolean;
}

/** The options of `@DistributedLock`, with those that depend on the method. Its functions get the instance as `this`. */
export interface LockedMethodOptions<Method extends (...args: never[]) => unknown> extends Omit<
  DistributedLockOptions,
  'onBusy' | 'permits'
> {
  /** How many may hold a `'semaphore'` at once. A function gives each call its own limit, and is not strict. */
  permits?: DistributedLockOptions['permits'] | ((...args: Parameters<Method>) => number | string);
  /** Or a function whose result stands in for the method's, once `waitTime` is over. */
  onBusy?:
    | DistributedLockOptions['onBusy']
    | ((
        error: LockBusyError,
        ...args: Parameters<Method>
      ) => Awaited<ReturnType<Method>> | PromiseLike<Awaited<ReturnType<Method>>>);
  /** When it returns `false`, the method runs with no lock, and the key is not built. */
  when?: (...args: Parameters<Method>) => boolean;
}

export interface SpelledKeys {
  readonly written: Keys;
  readonly others: OtherSpellings | undefined;
}

type KeyFunction = (...args: readonly unknown[]) => unknown;

const OPTION_NAMES = [...WORK_OPTION_NAMES, 'onBusy', 'when', 'oncePerTick', 'coalesce'];

// Stands for the method under another `@DistributedLock`, whose wrapper is a plain function.
const A_GENERATOR = async function* (): AsyncGenerator<never> {};

/** What one `@DistributedLock` asks for, checked when it is applied. */
export class LockSpec {
  /** The lock cannot be taken before the method is called. */
  readonly needsCall: boolean;
  readonly generates: boolean;
  readonly options: CallOptions;
  readonly fallbacks: Fallbacks;
  readonly oncePerTick: boolean | undefined;
  readonly readsRequest: boolean;
  /** Set by `coalesce`. */
  readonly sharedRuns: SharedRuns | undefined;
  private readonly permitsOf: Callback | undefined;
  private readonly readsArguments: boolean;
  private readonly sources: readonly (KeyTemplate | KeyFunction)[];

  /** `method` is `Class.method`, for messages. `inner` is the one written below it on the same method. */
  constructor(
    key: unknown,
    options: unknown,
    readonly method: string,
    readonly property: string | symbol,
    readonly returnsObservable: boolean,
    readonly inner: LockSpec | undefined,
    body: unknown,
  ) {
    const given: unknown[] = Array.isArray(key) ? key : [key];
    const texts = given.filter((source) => typeof source !== 'function');
    this.sources = given.map((source) => this.parseSource(source));
    if (texts.length === given.length) parseKeys(texts, parseKey);
    this.readsArguments = this.sources.some(
      (source) => typeof source === 'function' || source.readsArguments,
    );
    this.readsRequest = this.sources.some((source) => typeof source !== 'function' && source.readsRequest);

    const template = texts.length === given.length ? texts.join(', ') : undefined;
    const read = new OptionReader(options ?? {}, OPTION_NAMES, { key: template });
    this.permitsOf = asCallback(read.raw('permits'));
    if (this.permitsOf && read.flag('strictPermits'))
      read.fail('a function may give each call other permits, so it takes no strictPermits: true');
    const parsed = readOptions(
      this.permitsOf
        ? new OptionReader(withAnyPermits(options as object), OPTION_NAMES, { key: template })
        : read,
    );
    this.options = { ...parsed, name: parsed.name ?? template ?? method, method };
    this.fallbacks = new Fallbacks(read, method);
    this.oncePerTick = read.flag('oncePerTick');
    if (this.oncePerTick && !RULES[parsed.mode].sole)
      read.fail(`oncePerTick needs a sole holder, and mode '${parsed.mode}' has several`);
    this.generates = checkGenerator(inner?.generates ? A_GENERATOR : body, parsed, method);
    this.sharedRuns = this.readCoalesce(read) ? new SharedRuns(this) : undefined;
    this.needsCall =
      this.readsArguments ||
      this.fallbacks.conditional ||
      this.generates ||
      !!(this.permitsOf ?? this.sharedRuns);
  }

  /** The options of one call. */
  termsFor(instance: unknown, args: unknown[]): CallOptions {
    const { options, permitsOf, method } = this;
    if (!permitsOf) return options;
    const answer = permitsOf.apply(instance, args);
    const permits = asCount(answer);
    if (!permits) throw badAnswer('permits', method, COUNTS, answer);
    const weight = weightOf(options);
    if (permits < weight)
      throw badAnswer('permits', method, `at least the call's weight of ${weight}`, answer);
    return { ...options, permits };
  }

  /** `isHandler`: Nest called the method for `sources.request`, so its arguments came from the client too. */
  keysFor(sources: KeySources, instance: unknown, isHandler: boolean): SpelledKeys {
    const fromClient =
      sources.request !== undefined && (this.readsRequest || (isHandler && this.readsArguments));
    try {
      let others: Map<string, string[]> | undefined;
      const keys = this.sources.flatMap((source) => {
        if (typeof source === 'function')
          return [source.apply(instance, [...sources.args])].flat().map((key) => parseNewKey(key));
        const [key, ...spellings] = source.render(sources);
        assertMeant(key, true);
        if (spellings.length > 0) (others ??= new Map()).set(key, spellings.filter(fitsAsKey));
        return key;
      });
      return { written: parseKeys(keys, parseKey), others };
    } catch (error) {
      if (!(error instanceof LockKeyError)) throw error;
      nameMethod(error, this.method);
      if (error instanceof TemplateKeyError) throw error;
      throw Object.assign(error, { fromRequest: error.fromRequest || fromClient });
    }
  }

  /** Resolves to null if the call is skipped. `cancel` ends the wait, as the `signal` option does. */
  acquire(
    engine: Engine,
    keys: SpelledKeys,
    cancel: (AbortSignal | undefined)[],
    terms = this.options,
  ): Promise<WorkLock | null> {
    for (const source of this.sources)
      if (typeof source !== 'function') source.warnOfDoubts(this.options.name, engine.callbacks.once);
    const signals = [this.options.signal, ...cancel].filter((signal) => signal !== undefined);
    const signal = signals.length > 1 ? AbortSignal.any(signals) : signals[0];
    const options = signal === this.options.signal ? terms : { ...terms, signal };
    return engine.acquireForWork(keys.written, options, this.fallbacks.ifBusy, keys.others);
  }

  private readCoalesce(read: OptionReader): boolean {
    if (!read.flag('coalesce')) return false;
    if (this.returnsObservable || this.generates || this.options.holdStream)
      read.fail('coalesce gives all calls one result, so it takes no Observable, generator or held stream');
    if (this.fallbacks.ifBusy === 'skip' && this.options.waitTime === undefined)
      read.fail(
        "coalesce is for calls that wait, and with onBusy: 'skip' none does. Leave that out, or set a waitTime",
      );
    return true;
  }

  private parseSource(source: unknown): KeyTemplate | KeyFunction {
    if (typeof source === 'function') return source as KeyFunction;
    if (typeof source === 'string' && source !== '') return new KeyTemplate(parseKey(source), this.method);
    throw new LockKeyError(
      `The lock key of ${this.method} must be a non-empty string, a function or a list of those; got ${describe(source)}`,
    );
  }
}

type Callback = (this: unknown, ...args: unknown[]) => unknown;

/** The decorator's `when` and `onBusy`: the ways in which a call ends well without the lock. */
export class Fallbacks {
  readonly ifBusy: 'throw' | 'skip';
  /** Its result stands in for the method's. */
  readonly standIn: Callback | undefined;
  private readonly when: Callback | undefined;

  constructor(
    read: OptionReader,
    private readonly method: string,
  ) {
    const onBusy = read.read('onBusy', 'one of throw, skip, or a function', (value) =>
      value === 'throw' || value === 'skip' ? value : asCallback(value),
    );
    this.ifBusy = onBusy === 'skip' ? 'skip' : 'throw';
    this.standIn = asCallback(onBusy);
    this.when = read.read('when', "a function of the method's arguments", asCallback);
  }

  get conditional(): boolean {
    return this.when !== undefined;
  }

  wantsLock(instance: unknown, args: unknown[]): boolean {
    const answer = this.when ? this.when.apply(instance, args) : true;
    if (typeof answer === 'boolean') return answer;
    // Not by truthiness: a forgotten `return` would switch the lock off in silence.
    throw badAnswer('when', this.method, 'true or false', answer);
  }
}

function badAnswer(option: string, method: string, allowed: string, answer: unknown): LockUsageError {
  const promised = isThenable(answer);
  if (promised) Promise.resolve(answer).catch(() => {});
  return new LockUsageError(
    `The option ${option} of ${method} must return ${allowed}; got ${promised ? 'a promise' : describe(answer)}`,
  );
}

/** Lets the other options be checked before a function has given `permits`. */
function withAnyPermits(options: object): object {
  const overrides = { permits: { value: Number.MAX_SAFE_INTEGER }, strictPermits: { value: false } };
  return Object.create(options, overrides) as object;
}

function asCallback(value: unknown): Callback | undefined {
  return typeof value === 'function' ? (value as Callback) : undefined;
}
