import { LockUnavailableError } from '../common/errors.js';
import { RULES } from '../common/mode.js';
import type { Linked } from '../common/queue.js';
import { type Scheduler, type Timed, Timer } from '../common/timer.js';
import type { UserCallbacks } from '../common/user-callbacks.js';
import type { Claim, LockStore } from '../store/lock-store.js';
import type { StoreError } from '../store/store-error.js';
import type { BackgroundRenewer } from '../watchdog/background-renewer.js';
import type { Renewal } from '../watchdog/thread-lease.js';
import type { Holds } from '../watchdog/holds.js';
import { deadlineOf } from '../watchdog/lease.js';
import type { Releaser } from '../watchdog/releaser.js';
import type { Granted } from './acquire.js';
import { type Calls, isAborted, reasonOf } from './calls.js';
import { currentFrame, findFrame, type Frame } from './context.js';
import { closeEntries, type HoldEntry } from './hold-entry.js';
import type { Keys } from './keys.js';
import type { Observers, Request } from './observer.js';
import type { CallOptions } from './options.js';
import type { OutageWatch } from './outage-watch.js';
import type { ScopedCall } from './scopes/scoped-call.js';
import type { WaitQueues } from './waiting/wait-queues.js';

/** What a call does when the lock stays busy. All but `throw` resolve to null and do not wait by default. */
export type IfBusy = 'throw' | 'null' | 'skip';

export interface CallSettings extends Renewal {
  readonly waitTime: number;
  readonly outageWaitTime: number;
  readonly maxWaiters: number;
  readonly storeTimeout: number;
  readonly shutdownTimeout: number;
  readonly fencing: boolean;
  readonly onDeadlock: 'wait' | 'throw' | undefined;
  readonly inTransaction: (() => boolean) | undefined;
}

/** What the calls and locks of one `LockService` share. A call re-enters only locks with the same context. */
export interface LockContext {
  readonly settings: CallSettings;
  readonly store: LockStore;
  readonly wheel: Scheduler;
  readonly holds: Holds;
  readonly releaser: Releaser;
  readonly backgroundRenewer: BackgroundRenewer;
  readonly calls: Calls;
  readonly queues: WaitQueues;
  readonly outages: OutageWatch;
  readonly observer: Observers;
  readonly callbacks: UserCallbacks;
  newOwner(): string;
  onCall(call: Call): void;
}

/** A part of a call that may sleep. See acquire.ts. */
export type Steps<Result> = Generator<void, Result, void>;

/** What a call is waiting for, as reports and the search for deadlocks see it. */
export interface Wait {
  readonly key: string;
  /** It is queued for the key, or for its turn in a hold. Otherwise it waits only for Redis. */
  readonly queued: boolean;
  /** For a wait inside a hold of this process: whether that entry has to close before the call gets its turn. */
  readonly isBehind?: (entry: HoldEntry) => boolean;
  /** Nobody awaits the call, so nobody would hear that it has failed. */
  readonly unawaited?: true;
}

/** Thrown inside a call whose wait is over. Not an `Error`, as `tryAcquire` needs no stack. */
export class KeyBusy {
  /** `by`: what is in the way. A remainder is what `holdAtLeast` has left, and waiters count against `maxWaiters`. */
  constructor(
    readonly key: string,
    readonly by: 'holder' | 'remainder' | 'waiters' = 'holder',
  ) {}
}

/** The module's `maxWaiters` is reached. Work never runs without its lock for that, even in an outage. */
export class TooManyWaiters extends LockUnavailableError {
  constructor(key: string, limit: number) {
    super(`${limit} calls of this process are waiting already, which is the module's maxWaiters`, { key });
  }
}

/** Thrown inside a call that has to release its keys and begin again. */
export const START_OVER = Symbol('start over');

/** How long a call pauses after Redis has failed it. */
export const RETRY_DELAY = 50;

/** With less of its lease left, a grant may run out before the thread has renewed it. */
const LEAST_LEASE_LEFT = 0.1;

/** How far the calls of holders may exceed the module's `maxWaiters`. Otherwise a flood would fail all work that nests. */
const ROOM_FOR_HOLDERS = 0.1;

export function shuttingDown(key: string): LockUnavailableError {
  return new LockUnavailableError('the application is shutting down', { key });
}

/** The state of one request for a lock, and the means to put its steps to sleep, to wake them and to stop them. */
export class Call implements Linked<Call>, Timed {
  previous: Call | undefined = undefined;
  next: Call | undefined = undefined;
  readonly frame: Frame | undefined = currentFrame();
  readonly startedAt: number;
  deadline: number;
  /** The shutdown has brought the deadline forward. */
  hurried = false;
  /** The terms of the holds that it takes. Its own entries in them have those of the request. */
  options: CallOptions;
  /** The lease that it asks for. */
  readonly lease: number;
  readonly fencing: boolean;
  /** Drawn for the first key that is no re-entry. */
  owner: string | undefined = undefined;
  /** One for each key that it has so far. Not a literal, for the same reason as a batch's `Entry`. */
  readonly entries = Array.of<HoldEntry>();
  /** Set inside a transaction or scope. */
  scopes: ScopedCall | undefined = undefined;
  wait: Wait | undefined = undefined;
  /** Its scope has got one of its keys through another call, so it has to start over and re-enter. */
  overtaken = false;
  /** Redis has refused a list, so each key is asked for alone. */
  oneByOne = false;
  /** For a call that was not awaited: the entries that have kept its keys since its caller ended. */
  declare keptForIt?: HoldEntry[];
  declare private retriedStaleGrant?: true;
  private stopped: { readonly error: unknown } | undefined = undefined;
  /** Undefined while they run, and once they have ended. */
  private sleeping: Steps<void> | undefined = undefined;
  // Hidden from printers, as it leads to every other timer.
  #timer: Timer | undefined = undefined;

  /** `restartable`: it can give its keys up and get them again, which a ticket cannot. */
  constructor(
    readonly context: LockContext,
    readonly request: Request,
    readonly ifBusy: IfBusy,
    readonly restartable: boolean,
  ) {
    const { settings, wheel } = context;
    const options = (this.options = request.options);
    const renewed = Math.max(options.watchdogTimeout ?? settings.watchdogTimeout, options.holdAtLeast);
    this.lease = Math.min(options.leaseTime ?? renewed, options.maxHoldTime);
    this.fencing = RULES[options.mode].sole && (options.fencing ?? settings.fencing);
    this.startedAt = wheel.now();
    this.deadline = this.startedAt + this.waitTime;
  }

  get keys(): Keys {
    return this.request.keys;
  }

  get waitTime(): number {
    return this.options.waitTime ?? (this.ifBusy === 'throw' ? this.context.settings.waitTime : 0);
  }

  get outageWaitTime(): number {
    return this.options.outageWaitTime ?? this.context.settings.outageWaitTime;
  }

  get expired(): boolean {
    return this.context.wheel.now() >= this.deadline;
  }

  /** Its signal has aborted, though the event may not have come yet. */
  get cancelled(): boolean {
    return isAborted(this.options.signal);
  }

  /** Its steps will throw as soon as they run again. */
  get mustUnwind(): boolean {
    return this.stopped !== undefined || this.overtaken;
  }

  /** Nothing must be sent for it any more. */
  get leaving(): boolean {
    return this.mustUnwind || this.cancelled;
  }

  /** Work that holds a lock may need more to finish, even during shutdown. */
  get insideLiveHold(): boolean {
    if (this.scopes?.holding || this.keptForIt?.length) return true;
    return findFrame(this.frame, (lock) => lock.context === this.context && lock.held) !== undefined;
  }

  /** The shutdown lets it take no further key. */
  get shutOut(): boolean {
    const { phase } = this.context.calls;
    return phase === 'closed' || (phase === 'closing' && !this.insideLiveHold);
  }

  /** A thread is to renew its locks while the event loop is blocked. */
  get survivesBlocks(): boolean {
    const { leaseTime, maxBlockTime = this.context.settings.maxBlockTime } = this.options;
    return maxBlockTime > 0 && leaseTime === undefined;
  }

  claimOn(key: string): Claim {
    const { mode, permits, share } = this.options;
    return { key, owner: (this.owner ??= this.context.newOwner()), mode, permits, share };
  }

  /** If a blocked event loop has used up the lease while the grant lay unread, acquire again, once. */
  shouldRetryStaleGrant({ sentAt, lease }: Granted): boolean {
    if (!this.survivesBlocks || this.retriedStaleGrant) return false;
    if (deadlineOf(sentAt, lease) - this.context.wheel.now() > lease * LEAST_LEASE_LEFT) return false;
    return (this.retriedStaleGrant = true);
  }

  throwIfCancelled(): void {
    if (this.cancelled) throw reasonOf(this.options.signal!);
  }

  throwIfTooMany(): void {
    const { calls, settings } = this.context;
    const surplus = calls.size + calls.sharing - settings.maxWaiters;
    if (surplus <= 0) return;
    if (surplus > Math.ceil(settings.maxWaiters * ROOM_FOR_HOLDERS) || !this.insideLiveHold)
      throw new TooManyWaiters(this.keys[0], settings.maxWaiters);
  }

  throwIfShutOut(key: string): void {
    if (this.shutOut) throw shuttingDown(key);
  }

  /** Throws unless another attempt may help and there is time for one. */
  throwIfFinal(error: StoreError, key: string): void {
    if (error.fault !== 'transient' || (this.expired && !error.isShortPause)) throw error.toLockError(key);
  }

  restartDeadline(waitTime: number): void {
    this.deadline = this.context.wheel.now() + waitTime;
    this.hurried = false;
    if (this.context.calls.phase !== 'running') this.hurry();
  }

  /** At shutdown, no wait outlasts `shutdownTimeout`. */
  hurry(): void {
    const latest = this.context.wheel.now() + this.context.settings.shutdownTimeout;
    if (this.deadline <= latest) return;
    this.deadline = latest;
    this.hurried = true;
    // The steps then set their timer again, within the new deadline.
    if (this.sleeping) this.wakeAt(0);
  }

  startOver(): void {
    this.overtaken = false;
    // An owner never takes a key again that it has released, as releases are sent again after a failover.
    this.owner = undefined;
  }

  start(steps: Steps<void>): void {
    const { context } = this;
    context.calls.add(this);
    context.onCall(this);
    this.scopes = this.frame?.scope?.admit(this);
    // In a transaction, `maxHoldTime` limits the call's entry, and not the hold that the transaction keeps.
    if (this.scopes?.outlastsCall && this.options.maxHoldTime < Infinity)
      this.options = { ...this.options, maxHoldTime: Infinity };
    if (context.calls.phase !== 'running') this.hurry();
    this.run(steps, steps.next());
  }

  /** Lets the steps look again at what they are waiting for. */
  wake(): void {
    // Calls that are stopped together are resumed together. A homemade signal may abort without an event.
    if (this.mustUnwind) return;
    if (this.cancelled) this.wakeAt(0);
    else this.proceed();
  }

  /** Sets the call's one timer. At shutdown that is no later than the deadline. */
  wakeAt(time: number): void {
    const at = this.hurried ? Math.min(time, this.deadline) : time;
    if (at < Infinity) this.context.wheel.schedule((this.#timer ??= new Timer(this)), at);
  }

  /** Sleeps until `begin` has called back. */
  *until<Result>(begin: (done: (result: Result) => void) => void): Steps<Result> {
    let outcome: { result: Result } | undefined;
    begin((result) => {
      outcome = { result };
      this.wake();
    });
    while (!outcome) yield;
    return outcome.result;
  }

  onTimer(): void {
    if (this.cancelled) this.stop(reasonOf(this.options.signal!) || new Error('The signal has aborted'));
    else if (this.hurried && this.expired) this.stop(shuttingDown(this.currentKey));
    this.proceed();
  }

  get currentKey(): string {
    return this.wait?.key ?? this.keys[0];
  }

  /** The steps throw `error` at their next `proceed`. */
  stop(error: unknown): void {
    this.stopped ??= { error };
  }

  proceed(): void {
    const steps = this.sleeping;
    if (!steps) return;
    this.sleeping = undefined;
    this.run(steps, this.mustUnwind ? undefined : steps.next());
  }

  endWait(): void {
    this.wait = undefined;
    if (this.#timer) this.context.wheel.cancel(this.#timer);
  }

  /** It has its answer. */
  finish(): void {
    this.endWait();
    this.context.calls.remove(this);
    this.scopes?.stopExpecting();
    if (this.keptForIt) closeEntries(this.keptForIt.splice(0), () => {});
  }

  private run(steps: Steps<void>, first: IteratorResult<void> | undefined): void {
    let step = first;
    // Also for an interruption that came while the steps ran.
    while (!step?.done && this.mustUnwind) step = steps.throw(this.stopped ? this.stopped.error : START_OVER);
    if (!step?.done) this.sleeping = steps;
  }
}
