import { LockBusyError, LockUnavailableError } from '../common/errors.js';
import { RULES } from '../common/mode.js';
import type { Hold } from '../watchdog/hold.js';
import { Acquisition } from './waiting/acquisition.js';
import type { WaitQueues } from './waiting/wait-queues.js';
import { claimsWith, ListAttempt, type ListTaker } from './waiting/list-attempt.js';
import type { Wait } from './waiting/wait.js';
import type { Renewal } from '../watchdog/thread-lease.js';
import { deadlineOf } from '../watchdog/lease.js';
import { type Calls, failAll, isAborted, type PendingCall, reasonOf } from './calls.js';
import { currentFrame, findFrame, type Frame } from './context.js';
import { Deferral, type Deferrer } from './deferral.js';
import type { BackgroundRenewer } from '../watchdog/background-renewer.js';
import type { Applicant, Enrolment, WayIn } from './enclosure.js';
import { HeldLock, type LockContext, openStreams } from './held-lock.js';
import type { Keys } from './keys.js';
import { closeEntries, HoldEntry, prolongAll } from './hold-entry.js';
import type { Request } from './observer.js';
import type { CallOptions } from './options.js';
import { conflictOf, type Reenterer, Reentry } from './reentry.js';
import { shownKey } from './spellings.js';

/** What a call does when the lock stays busy. All but `throw` resolve to null and do not wait by default. */
export type IfBusy = 'throw' | 'null' | 'skip';

export interface CallSettings extends Renewal {
  readonly waitTime: number;
  readonly outageWaitTime: number;
  readonly shutdownTimeout: number;
  readonly fencing: boolean;
  readonly onDeadlock: 'wait' | 'throw' | undefined;
  readonly inTransaction: (() => boolean) | undefined;
}

export interface CallContext extends LockContext {
  readonly settings: CallSettings;
  readonly calls: Calls;
  readonly queues: WaitQueues;
  readonly backgroundRenewer: BackgroundRenewer;
  /** Watches a call that has an `outageWaitTime`. Gives an error if the call is to fail at once. */
  readonly outages: { admit(call: PendingCall): Error | undefined };
  /** The one seam to reports. */
  readonly reporter: { wake(call: Call): void };
  newOwner(): string;
}

/** Ends a call's wait, but not the call. */
const OVERTAKEN = Symbol('overtaken');

/** With less of its lease left, a grant may run out before the thread has renewed it. */
const LEAST_LEASE_LEFT = 0.1;

const HELD_HERE =
  '. The holder is in this process: if that is your own acquire(), re-enter it through lock.run(work)';
const HELD_BY_STREAM =
  '. A stream in this process holds it: read that to its end or destroy it, or state holdStream: false';

/** One request for a lock, on its way to getting all of its keys or none. */
export class Call implements PendingCall, ListTaker, Reenterer, Deferrer, Applicant {
  /** The terms of the holds that it takes. Those of its own entries are the request's. */
  options: CallOptions;
  /** The lease that it asks for. */
  lease: number;
  readonly fencing: boolean;
  deadline: number;
  wait: Wait | undefined = undefined;
  previous: PendingCall | undefined = undefined;
  next: PendingCall | undefined = undefined;
  /** The shutdown has brought the deadline forward. */
  private hurried = false;
  readonly startedAt: number;
  readonly frame: Frame | undefined = currentFrame();
  /** Of the keys that it has so far. */
  readonly entries: HoldEntry[] = [];
  /** Drawn for the first key that is no re-entry. */
  protected owner: string | undefined = undefined;
  private startedOver = false;
  private oneByOne = false;
  /** Set under a scope. */
  enrolment: Enrolment | undefined = undefined;
  /** Another call has got one of its keys for their scope. */
  private overtaken = false;
  /** Set only by `maxBlockTime`, so that other calls stay small. */
  declare private passedOver?: true;
  /** Set only for a call that was not awaited: the entries that have kept its keys since its caller's end. */
  declare private keptForIt?: HoldEntry[];

  constructor(
    private readonly context: CallContext,
    readonly request: Request,
    private readonly ifBusy: IfBusy,
    private readonly resolve: (lock: HeldLock | null) => void,
    private readonly reject: (error: unknown) => void,
  ) {
    const { settings, wheel } = context;
    const options = (this.options = request.options);
    this.lease =
      options.leaseTime ?? Math.max(options.watchdogTimeout ?? settings.watchdogTimeout, options.holdAtLeast);
    this.fencing = RULES[options.mode].sole && (options.fencing ?? settings.fencing);
    this.startedAt = wheel.now();
    this.deadline = this.startedAt + this.waitTime;
  }

  private get waitTime(): number {
    return this.options.waitTime ?? (this.ifBusy === 'throw' ? this.context.settings.waitTime : 0);
  }

  get keys(): Keys {
    return this.request.keys;
  }

  get outageWaitTime(): number {
    return this.options.outageWaitTime ?? this.context.settings.outageWaitTime;
  }

  get signal(): AbortSignal | undefined {
    return this.options.signal;
  }

  get cancelled(): boolean {
    return isAborted(this.signal);
  }

  /** Work that holds a lock may need more to finish, even during shutdown. */
  get insideLiveHold(): boolean {
    if (this.enrolment?.holding || this.keptForIt?.length) return true;
    return findFrame(this.frame, (lock) => lock.context === this.context && lock.held) !== undefined;
  }

  /** The shutdown lets it take no further key. */
  protected get shutOut(): boolean {
    const { phase } = this.context.calls;
    return phase === 'closed' || (phase === 'closing' && !this.insideLiveHold);
  }

  /** Whether it can give its keys up and get them again. */
  get restartable(): boolean {
    return true;
  }

  private get covered(): boolean {
    const { leaseTime, maxBlockTime = this.context.settings.maxBlockTime } = this.options;
    return maxBlockTime > 0 && leaseTime === undefined;
  }

  /** The work may block from its first line, so what covers it has to be ready before the first key is taken. */
  private get needsDeputy(): boolean {
    return this.covered && !this.cancelled && !this.shutOut;
  }

  start(): void {
    const { calls, observer } = this.context;
    calls.add(this);
    this.context.reporter.wake(this);
    this.enrolment = this.frame?.scope?.enrol(this, this.request, this.context);
    if (this.enrolment?.outlastsLimits && this.options.maxHoldTime < Infinity) {
      this.lease = Math.min(this.lease, this.options.maxHoldTime);
      this.options = { ...this.options, maxHoldTime: Infinity };
    }
    if (observer.watchesCalls) observer.on({ type: 'began', request: this.request });
    if (calls.phase !== 'running') this.hurry();
    const outage = this.outageWaitTime === Infinity ? undefined : this.context.outages.admit(this);
    if (outage && !this.cancelled) return this.onFailed(outage);
    this.begin();
  }

  hurry(): void {
    const latest = this.context.wheel.now() + this.context.settings.shutdownTimeout;
    if (this.deadline <= latest) return;
    this.deadline = latest;
    this.hurried = true;
    if (this.wait?.over === false) this.wait.watchDeadline();
  }

  overtake(applicants: readonly this[]): void {
    const others = applicants.filter((call) => call.restartable);
    // One that is not waiting at this moment finds out before it succeeds.
    for (const call of others) call.overtaken = true;
    failAll(others, () => OVERTAKEN);
  }

  refusal(key: string): unknown {
    if (this.cancelled) return reasonOf(this.signal!) || new Error('The signal has aborted');
    return this.hurried ? shuttingDown(key) : undefined;
  }

  /** Nothing renews a grant that lies unread through another call's block. Only once, so that the call ends. */
  passesOver(sentAt: number, lease: number): boolean {
    if (!this.covered || this.passedOver) return false;
    if (deadlineOf(sentAt, lease) - this.context.wheel.now() > lease * LEAST_LEASE_LEFT) return false;
    return (this.passedOver = true);
  }

  onDue(kept: HoldEntry[]): void {
    if (kept.length > 0) this.keptForIt = [...(this.keptForIt ?? []), ...kept];
    this.waitFromNow(this.waitTime);
    this.begin();
  }

  onGranted(hold: Hold): void {
    this.onEntered(new HoldEntry(hold, this.request.options));
  }

  onEntered(entry: HoldEntry): void {
    const { keys } = this.request;
    if (this.entries.push(entry) < keys.length) this.takeNextKey();
    else if (keys.length === 1) this.succeed();
    else void this.confirmAll();
  }

  onTaken(holds: Hold[], next: 'untried' | 'busy' | 'refused'): void {
    const { keys } = this.request;
    for (const hold of holds) this.entries.push(new HoldEntry(hold, this.request.options));
    const key = keys[this.entries.length];
    if (key === undefined) return holds.length === keys.length ? this.succeed() : void this.confirmAll();
    if (next === 'refused') this.onBusy(key, this.context.queues.holds.first(key) !== undefined);
    else this.takeNextKey(next === 'busy');
  }

  startOver(oneByOne = false): void {
    this.overtaken = false;
    this.oneByOne ||= oneByOne;
    // An owner never takes a key again that it has released.
    this.owner = undefined;
    this.undo(() => this.begin());
  }

  onBusy(key: string, heldHere: boolean): void {
    const { ifBusy, request } = this;
    if (this.hurried) return this.onFailed(shuttingDown(key));
    const { observer, wheel } = this.context;
    const waitTime = wheel.now() - this.startedAt;
    this.enrolment?.withdraw();
    this.finish();
    if (observer.watchesCalls)
      observer.on({ type: ifBusy === 'skip' ? 'skipped' : 'busy', request, waitTime });
    this.undo(() =>
      ifBusy === 'throw' ? this.reject(this.busyError(key, waitTime, heldHere)) : this.resolve(null),
    );
  }

  onFailed(error: unknown): void {
    if (error === OVERTAKEN) return this.startOver();
    const { observer } = this.context;
    this.enrolment?.withdraw();
    this.finish();
    if (observer.watchesCalls) observer.on({ type: 'failed', request: this.request, error });
    // A store that has just failed would keep the caller waiting for the undo too.
    if (error instanceof LockUnavailableError) this.reject(error);
    this.undo(() => this.reject(error));
  }

  protected takeNextKey(alone = this.oneByOne): void {
    const { context, options, entries } = this;
    const { keys } = this.request;
    const key = keys[entries.length]!;
    if (this.cancelled) return this.onFailed(reasonOf(this.signal!));
    const way = this.wayInto(key);
    if (way) return (this.wait = new Reentry(this, way, context.wheel)).start();
    if (this.shutOut) return this.onFailed(shuttingDown(key));
    const claim = {
      key,
      owner: (this.owner ??= context.newOwner()),
      mode: options.mode,
      permits: options.permits,
      share: options.share,
    };
    if (!alone && entries.length + 1 < keys.length) {
      const claims = claimsWith(
        claim,
        keys.slice(entries.length),
        context.queues,
        (each) => !this.wayInto(each),
      );
      if (claims.length > 1) return (this.wait = new ListAttempt(this, claims, context.queues)).start();
    }
    (this.wait = new Acquisition(this, claim, context.queues)).start();
  }

  private begin(): void {
    const wait =
      this.deferral() ??
      (this.needsDeputy &&
        this.context.backgroundRenewer.waitFor(this, this.keys[0], () => this.takeNextKey()));
    if (wait) (this.wait = wait).start();
    else this.takeNextKey();
  }

  /** For a call that would re-enter the lock of code that does not wait for it, and so run beside that code. */
  private deferral(): Deferral | undefined {
    const { options, context } = this;
    const branch = this.frame?.branch?.nearestUnawaited();
    if (!branch || (options.reentrantStated && options.reentrant) || this.cancelled || !this.restartable)
      return undefined;
    const around = this.keys.flatMap((key) => {
      const way = this.wayInto(key);
      if (!way || way.since > branch.id) return [];
      // Reads may run beside each other.
      return way.entry.hold.writable || conflictOf(way.entry.hold, options) ? [way.entry] : [];
    });
    if (around.length === 0) return undefined;
    // Its own `waitTime` is for a busy key, and may be 0.
    this.waitFromNow(Math.max(this.waitTime, context.settings.waitTime));
    return new Deferral(this, branch, around, context.wheel);
  }

  private waitFromNow(time: number): void {
    this.deadline = this.context.wheel.now() + time;
    this.hurried = false;
    if (this.context.calls.phase !== 'running') this.hurry();
  }

  /** Through a lock around the call, or through its scope. */
  private wayInto(key: string): WayIn | undefined {
    const { context, enrolment } = this;
    if (!this.frame) return undefined;
    const kept = this.keptForIt?.find(({ hold }) => hold.claim.key === key);
    if (kept) return { entry: kept, since: Infinity, afterRelease: false, deferred: true };
    const frame =
      this.options.reentrant &&
      findFrame(this.frame, (lock) => lock.context === context && !!lock.entryOf(key));
    const around = frame
      ? { entry: frame.lock!.entryOf(key)!, since: frame.id, afterRelease: false }
      : undefined;
    return enrolment ? enrolment.wayInto(key, around) : around;
  }

  /** The leases of the first keys ran while the call waited for the others. */
  private async confirmAll(): Promise<void> {
    const { leaseTime, holdAtLeast } = this.options;
    const findLost = (): HoldEntry | undefined => this.entries.find(({ hold }) => !hold.alive);
    const timed = leaseTime !== undefined || holdAtLeast > 0;
    const failure =
      timed && !findLost()
        ? await prolongAll(this.entries, (hold) => hold.leaseFor(this.options))
        : undefined;
    const lost = findLost();
    if (this.cancelled) return this.onFailed(reasonOf(this.signal!));
    if (!lost) return failure ? this.onFailed(failure) : this.succeed();
    if (this.startedOver && this.context.wheel.now() >= this.deadline) {
      return this.onFailed(
        lost.hold.claim.owner === this.owner ? neverAllHeld(lost.hold) : lost.hold.lostError(),
      );
    }
    this.startedOver = true;
    this.startOver();
  }

  private succeed(): void {
    if (this.overtaken) return this.startOver();
    const { context, request, entries } = this;
    const { holdAtLeast } = this.options;
    const time = context.wheel.now();
    if (holdAtLeast > 0) for (const { hold } of entries) hold.keep(time + holdAtLeast);
    const reentered = this.owner === undefined;
    // A copy of the exact size: an array that was pushed to keeps room for seventeen.
    const lock = new HeldLock(context, request, entries.slice(), time, reentered);
    this.finish();
    (lock.enrolment = this.enrolment)?.granted(entries, reentered);
    if (context.observer.watchesCalls) lock.announce(time - this.startedAt);
    this.resolve(lock);
  }

  private finish(): void {
    this.context.calls.remove(this);
    if (this.keptForIt) closeEntries(this.keptForIt.splice(0), () => {});
  }

  private busyError(key: string, waitTime: number, heldHere: boolean): LockBusyError {
    const holds = this.context.queues.holds.of(key);
    const hint = holds.some((hold) => openStreams.get(hold)) ? HELD_BY_STREAM : heldHere ? HELD_HERE : '';
    return new LockBusyError(`still busy after ${Math.round(waitTime)} ms${hint}`, {
      key: shownKey(key, this.options),
    });
  }

  private undo(done: () => void): void {
    closeEntries(this.entries.splice(0), done);
  }
}

export function shuttingDown(key: string): LockUnavailableError {
  return new LockUnavailableError('the application is shutting down', { key });
}

function neverAllHeld(first: Hold): LockUnavailableError {
  const message =
    'it had ended before the last key of its list was taken; a list needs a lease that outlasts the taking';
  return new LockUnavailableError(message, { key: first.claim.key, cause: first.lostError() });
}
