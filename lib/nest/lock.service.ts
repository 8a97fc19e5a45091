import type { Observable } from 'rxjs';
import { LockUsageError } from '../common/errors.js';
import type { LockEvent } from '../common/events.js';
import type { LockMode } from '../common/mode.js';
import { printAs } from '../common/printed.js';
import type { Engine } from '../engine.js';
import { runAsBranch } from '../lock/context.js';
import { type LockKey, parseKey, parseKeys } from '../lock/keys.js';
import { assertWork, type Lock } from '../lock/lock.js';
import { type LockOptions, parseOptions, type WithLockOptions, WORK_OPTION_NAMES } from '../lock/options.js';
import { usualSpelling } from '../lock/spellings.js';
import type { ForceReleaseOptions, LockExplanation, LockOverview } from '../reports/views.js';
import type { Scope } from '../lock/scopes/scope.js';
import type { CheckedOptions } from './checked-options.js';
import { runScoped } from './decorator/lock-scope.decorator.js';
import { isLeader } from './leaders/term.js';
import type { LockInfo } from '../store/lock-store.js';
import { resume, type ResumeOptions } from '../lock/tickets/resume.js';
import { runLocked, type RunOptions } from '../lock/run.js';
import { checkGenerator, holdResult } from '../lock/streams/hold-result.js';

// Made once, as a closure for each call would add a tenth to the memory of a held lock.
const holdingResults = (generates: boolean): RunOptions<unknown> => ({
  holdResult: (result, lock) => holdResult(result, lock, lock.request.options, generates),
});
const [FOR_FUNCTION, FOR_GENERATOR] = [holdingResults(false), holdingResults(true)];

/** Takes locks from code. `DistributedLockModule` provides it. */
export class LockService {
  /** The UUID in the name of each of this service's owners. */
  readonly clientId: string;
  /** What happens to this service's locks. A listener that throws is logged and harms no lock. */
  readonly events$: Observable<LockEvent>;
  /** @internal */
  readonly engine: Engine;

  /** @internal */
  constructor(engine: Engine) {
    if (!engine) {
      throw new LockUsageError(
        'LockService comes from DistributedLockModule.forRoot(); do not list it in providers',
      );
    }
    this.engine = engine;
    this.clientId = engine.clientId;
    this.events$ = engine.events.events$;
  }

  /** Runs `work` under the lock, and resolves to its value once Redis has answered the release. */
  withLock<T, Mode extends LockMode = LockMode, Permits = never>(
    key: LockKey,
    work: (lock: Lock) => T,
    options?: CheckedOptions<WithLockOptions, Mode, Permits>,
  ): Promise<Awaited<T>> {
    // Not `async`: that would add three promises to every lock.
    try {
      const keys = parseKeys(key);
      assertWork(work, keys[0]);
      const parsed = parseOptions(options, keys[0], WORK_OPTION_NAMES);
      const how = checkGenerator(work, parsed, 'the work', keys[0]) ? FOR_GENERATOR : FOR_FUNCTION;
      return runAsBranch(() => runLocked<T>(this.engine.acquireForWork(keys, parsed, 'throw'), work, how));
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** Takes a lock that the caller must release. Work re-enters it only through `lock.run`. */
  async acquire<Mode extends LockMode = LockMode, Permits = never>(
    key: LockKey,
    options?: CheckedOptions<LockOptions, Mode, Permits>,
  ): Promise<Lock> {
    const keys = parseKeys(key);
    return await this.engine.acquire(keys, parseOptions(options, keys[0]), 'throw');
  }

  /** Like `acquire`, but `null` when busy, and `waitTime` defaults to 0. */
  async tryAcquire<Mode extends LockMode = LockMode, Permits = never>(
    key: LockKey,
    options?: CheckedOptions<LockOptions, Mode, Permits>,
  ): Promise<Lock | null> {
    const keys = parseKeys(key);
    return await this.engine.acquire(keys, parseOptions(options, keys[0]), 'null');
  }

  /** Takes over the lock that `lock.detach` gave this ticket for, in any process. A ticket works once. */
  resume(ticket: string, options?: ResumeOptions): Promise<Lock> {
    return resume(this.engine.context, ticket, options);
  }

  /** Runs `work`, and keeps every lock that is taken under it until it ends, such as after a commit. */
  scope<T>(work: (scope: Scope) => T): Promise<Awaited<T>> {
    return runScoped(work, 'The work of locks.scope()', this.engine.callbacks);
  }

  /** Whether this replica leads for a `@WhileLeader` key. It reads the clock and asks Redis nothing. */
  isLeader(key: string): boolean {
    return isLeader(this.engine.context, parseKey(key));
  }

  /** Who holds the key, in any process, or `null` when it is free. */
  inspect(key: string): Promise<LockInfo | null> {
    return this.engine.operations.inspect(key);
  }

  /** What `inspect` gives, with where and since when it is held, and who waits. `null` when nobody holds or waits. */
  explain(key: string): Promise<LockExplanation | null> {
    return this.engine.operations.explain(key);
  }

  /** The long holds and waits of all processes, from their reports. It does not scan the database. */
  overview(): Promise<LockOverview> {
    return this.engine.operations.overview();
  }

  /** Every held lock whose key starts with `prefix`, which is text and not a pattern. */
  list(prefix = ''): AsyncIterable<LockInfo> {
    return this.engine.operations.list(prefix);
  }

  /** Frees the lock of one `owner`, or else of whoever holds it, and says whether it did. The holder's work is not stopped. */
  async forceRelease(key: string, options?: ForceReleaseOptions): Promise<boolean> {
    // A holder of `key` has its usual spelling too.
    const spellings = [...new Set([parseKey(key), usualSpelling(key)])];
    return (
      await Promise.all(spellings.map((each) => this.engine.operations.forceRelease(each, options)))
    ).includes(true);
  }
}

printAs(LockService, ({ clientId }) => ({ clientId }));
