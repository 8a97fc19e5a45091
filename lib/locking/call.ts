import { now } from '../common/clock.js';
import { LockBusyError, LockUnavailableError } from '../common/errors.js';
import { isSole } from '../common/mode.js';
import { Contender } from './contender.js';
import { currentFrame, findLock, type Frame } from './context.js';
import { shuttingDown } from './failures.js';
import { HeldLock, prolongAll } from './held-lock.js';
import type { Keys } from './keys.js';
import { closeLevels, type Level } from './level.js';
import type { CallOptions } from './options.js';
import { Reentry } from './reentry.js';
import type { Runtime } from './runtime.js';
import type { Trace } from './tracer.js';

/** What a call does when the lock stays busy. All but `throw` resolve to null and do not wait by default. */
export type IfBusy = 'throw' | 'null' | 'skip';

/** One request for a lock, on its way to getting all of its keys or none. */
export class Call {
  readonly signal: AbortSignal | undefined;
  /** The lease that it asks for. */
  readonly lease: number;
  readonly fencing: boolean;
  deadline: number;
  /** The shutdown has brought the deadline forward. */
  hurried = false;
  private readonly startedAt = now();
  private readonly context: Frame | undefined = currentFrame();
  private levels: Level[] = [];
  private owner: string | undefined = undefined;
  private reentered = true;
  private startedOver = false;

  constructor(
    readonly runtime: Runtime,
    private readonly keys: Keys,
    readonly options: CallOptions,
    private readonly ifBusy: IfBusy,
    private readonly trace: Trace | undefined,
    private readonly resolve: (lock: HeldLock | null) => void,
    private readonly reject: (error: unknown) => void,
  ) {
    const { settings } = runtime;
    this.signal = options.signal;
    this.lease = options.leaseTime ?? Math.max(settings.watchdogTimeout, options.holdAtLeast);
    this.fencing = isSole(options.mode) && (options.fencing ?? settings.fencing);
    this.deadline = this.startedAt + (options.waitTime ?? (ifBusy === 'throw' ? settings.waitTime : 0));
    if (runtime.phase !== 'running') this.hurry();
  }

  get expired(): boolean {
    return now() >= this.deadline;
  }

  /** Work that holds a lock may need more to finish, even during shutdown. */
  get insideLiveHold(): boolean {
    return findLock(this.context, (lock) => lock.runtime === this.runtime && lock.held) !== undefined;
  }

  hurry(): void {
    const latest = now() + this.runtime.settings.shutdownTimeout;
    if (this.deadline <= latest) return;
    this.deadline = latest;
    this.hurried = true;
  }

  /** Goes for the next key. */
  proceed(): void {
    const { runtime, signal, context } = this;
    const key = this.keys[this.levels.length]!;
    if (signal?.aborted) return this.onFailed(signal.reason);
    const around =
      context && this.options.reentrant
        ? findLock(context, (lock) => lock.runtime === runtime && lock.keys.includes(key))
        : undefined;
    if (around) return new Reentry(this, around.levelOf(key)!).start();
    if (runtime.phase === 'closed' || (runtime.phase === 'closing' && !this.insideLiveHold)) {
      return this.onFailed(shuttingDown(key));
    }
    new Contender(this, key, (this.owner ??= runtime.newOwner())).start();
  }

  onEntered(level: Level, reentered: boolean): void {
    const { keys, levels } = this;
    this.reentered &&= reentered;
    if (levels.push(level) < keys.length) this.proceed();
    else if (keys.length === 1) this.succeed();
    else void this.confirmAll();
  }

  onBusy(key: string): void {
    const { runtime, ifBusy } = this;
    if (this.hurried) return this.onFailed(shuttingDown(key));
    const waitTime = now() - this.startedAt;
    const type = ifBusy === 'skip' ? 'skipped' : 'busy';
    const error = ifBusy === 'throw' && busyError(key, waitTime, runtime.holds.first(key) !== undefined);
    this.trace?.waited(type);
    if (runtime.events.observed) runtime.events.emit(this.keys, this.options, { type, waitTime });
    this.undo(() => (error ? this.reject(error) : this.resolve(null)));
  }

  onFailed(error: unknown): void {
    this.trace?.waited('failed', error);
    // A store that has just failed would keep the caller waiting for the undo too.
    if (error instanceof LockUnavailableError) this.reject(error);
    this.undo(() => this.reject(error));
  }

  /** The leases of the first keys ran while the call waited for the others. */
  private async confirmAll(): Promise<void> {
    const { leaseTime, holdAtLeast } = this.options;
    const findLost = (): Level | undefined => this.levels.find(({ hold }) => !hold.alive);
    const timed = leaseTime !== undefined || holdAtLeast > 0;
    const failure = timed && !findLost() ? await prolongAll(this.levels, this.lease) : undefined;
    const lost = findLost();
    if (this.signal?.aborted) return this.onFailed(this.signal.reason);
    if (!lost) return failure ? this.onFailed(failure) : this.succeed();
    if (this.startedOver && this.expired) return this.onFailed(lost.hold.lostError());
    this.startedOver = true;
    this.owner = undefined;
    this.undo(() => this.proceed());
  }

  private succeed(): void {
    const { keys, levels, options, runtime, reentered } = this;
    const time = now();
    if (options.holdAtLeast > 0) {
      for (const { hold } of levels) hold.keepUntil = Math.max(hold.keepUntil, time + options.holdAtLeast);
    }
    this.trace?.waited('acquired');
    // A copy of the exact size: an array that was pushed to keeps room for seventeen.
    const lock = new HeldLock(keys, levels.slice(), options, time, this.trace);
    if (runtime.events.observed) {
      runtime.events.emit(keys, options, {
        type: 'acquired',
        owner: lock.owner,
        waitTime: time - this.startedAt,
        reentered,
      });
    }
    this.resolve(lock);
  }

  private undo(done: () => void): void {
    const { levels } = this;
    this.levels = [];
    closeLevels(levels, done);
  }
}

function busyError(key: string, waitTime: number, heldHere: boolean): LockBusyError {
  const hint = heldHere
    ? '. The holder is in this process: if that is your own acquire(), re-enter it through lock.run(work)'
    : '';
  return new LockBusyError(`still busy after ${Math.round(waitTime)} ms${hint}`, { key });
}
