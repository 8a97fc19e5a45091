import { now } from '../common/clock.js';
import { LockLostError, LockUsageError } from '../common/errors.js';
import { type Duration, OptionReader } from '../common/option-reader.js';
import { frameFor, runInFrame, runOutsideLocks } from './context.js';
import { toLockError } from './failures.js';
import type { Hold } from './hold.js';
import type { Keys } from './keys.js';
import { closeLevels, type Level } from './level.js';
import { Lock } from './lock.js';
import type { CallOptions } from './options.js';
import type { Runtime } from './runtime.js';
import type { Trace } from './tracer.js';

/** What one successful call holds: a level on each of its keys. */
export class HeldLock extends Lock {
  /** False from the start of the release. */
  open = true;
  private controller: AbortController | undefined = undefined;
  private closing: Promise<void> | undefined = undefined;
  private stage: 'working' | 'closing' | 'closed' = 'working';
  /** The hold that was lost while this lock was on it. */
  private lostHold: Hold | undefined = undefined;
  private onLoss: (() => void) | undefined = undefined;

  constructor(
    readonly keys: Keys,
    private readonly levels: readonly Level[],
    private readonly options: CallOptions,
    private readonly grantedAt: number,
    private readonly trace: Trace | undefined,
  ) {
    super();
    if (trace) this.listenForLoss();
  }

  get key(): string {
    return this.keys[0];
  }

  get owner(): string {
    return this.levels[0]!.hold.claim.owner;
  }

  get runtime(): Runtime {
    return this.levels[0]!.hold.runtime;
  }

  get held(): boolean {
    return this.open && !this.findLoss();
  }

  get signal(): AbortSignal {
    const { signal } = (this.controller ??= new AbortController());
    if (this.findLoss()) this.abort(this.lostError());
    else if (this.stage !== 'closed') this.listenForLoss();
    return signal;
  }

  get fencingToken(): number | undefined {
    return this.levels[0]!.hold.token;
  }

  get fencingTokens(): ReadonlyMap<string, number> {
    return new Map(this.levels.flatMap(({ hold }) => (hold.token ? [[hold.claim.key, hold.token]] : [])));
  }

  levelOf(key: string): Level | undefined {
    return this.levels[this.keys.indexOf(key)];
  }

  assertHeld(): void {
    if (!this.held) throw this.lostError();
  }

  async extend(duration: Duration): Promise<void> {
    const read = new OptionReader({ duration }, ['duration'], { key: this.key });
    const lease = read.duration('duration', { min: 1 }) ?? read.fail('extend needs a duration');
    this.assertHeld();
    const failure = await prolongAll(this.levels, lease);
    this.assertHeld();
    if (failure) throw failure;
  }

  async run<T>(work: (lock: Lock) => T): Promise<Awaited<T>> {
    assertWork(work, this.key);
    const result = await this.enter(awaiting(work));
    this.assertNotLost(result);
    return result;
  }

  async release(): Promise<void> {
    if (!this.open) return;
    await this.close();
    this.assertNotLost();
  }

  /** Calls `work` with this lock in its context. */
  enter<T>(work: (lock: Lock) => T, baggage?: unknown): T {
    this.assertHeld();
    const call = (): T => work(this);
    return runInFrame(frameFor(this, baggage), this.trace ? this.trace.wrap(call) : call);
  }

  /** Releases, and never rejects. */
  close(): Promise<void> {
    // A loss listener that closes the lock can get here before the first call has returned.
    if (!this.open) return this.closing ?? Promise.resolve().then(() => this.closing);
    return (this.closing = new Promise((resolve) => {
      this.open = false;
      this.findLoss();
      this.stage = 'closing';
      const holdTime = now() - this.grantedAt;
      closeLevels(this.levels, () => {
        this.afterClose(holdTime);
        resolve();
      });
    }));
  }

  assertNotLost(result?: unknown): void {
    if (this.findLoss()) throw this.lostError(result);
  }

  /** Tells the work to stop, without giving up the lock. */
  abort(reason: unknown): void {
    const controller = (this.controller ??= new AbortController());
    runOutsideLocks(() => controller.abort(reason));
  }

  private afterClose(holdTime: number): void {
    const lost = this.findLoss();
    this.stage = 'closed';
    if (this.onLoss) for (const { hold } of this.levels) hold.stopListening(this.onLoss);
    this.trace?.ended(lost?.loss);
    const { events } = this.runtime;
    if (!lost && events.observed)
      events.emit(this.keys, this.options, { type: 'released', owner: this.owner, holdTime });
  }

  private findLoss(): Hold | undefined {
    if (this.lostHold || this.stage === 'closed') return this.lostHold;
    for (const { hold } of this.levels) {
      if (hold.alive || !hold.loss) continue;
      // Time that runs out after the work has ended does it no harm. A removal may have come earlier.
      if (this.stage === 'working' || hold.loss === 'removed') return (this.lostHold ??= hold);
    }
    return undefined;
  }

  private lostError(result?: unknown): LockLostError {
    return this.lostHold?.lostError(result) ?? new LockLostError('released', { key: this.key });
  }

  private listenForLoss(): void {
    if (this.onLoss) return;
    this.onLoss = () => {
      this.trace?.ended(this.findLoss()?.loss);
      if (this.controller && this.findLoss()) this.abort(this.lostError());
    };
    for (const { hold } of this.levels) hold.listen(this.onLoss);
  }
}

/** Resolves to the first error, if there was one. */
export async function prolongAll(levels: readonly Level[], lease: number): Promise<Error | undefined> {
  const failures = levels.map(
    ({ hold }) =>
      new Promise<Error | undefined>((resolve) =>
        hold.prolong(lease, 'call', (error) => resolve(error && toLockError(error, hold.claim.key))),
      ),
  );
  return (await Promise.all(failures)).find(Boolean);
}

/** A query builder starts when it is awaited, so that too has to happen in the lock's context. */
function awaiting<T>(work: (lock: Lock) => T): (lock: Lock) => Promise<Awaited<T>> {
  return (lock) => Promise.resolve(work(lock));
}

export function assertWork(work: unknown, key: string): void {
  if (typeof work !== 'function') {
    throw new LockUsageError('the work must be a function, such as () => this.pay(), not its result', {
      key,
    });
  }
}

/** Runs `work` once the lock is granted, and releases. An error of the work wins over a loss. */
export async function runAndRelease<T>(
  grant: Promise<HeldLock | null> | HeldLock,
  work: (lock: Lock) => T,
  baggage?: unknown,
): Promise<Awaited<T> | undefined> {
  const lock = await grant;
  if (!lock) return undefined;
  let result: Awaited<T>;
  try {
    result = await lock.enter(awaiting(work), baggage);
  } finally {
    await lock.close();
  }
  lock.assertNotLost(result);
  return result;
}
