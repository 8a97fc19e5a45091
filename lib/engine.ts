import { randomUUID } from 'node:crypto';
import { concealFields, printAs } from './common/printed.js';
import type { UserCallbacks } from './common/user-callbacks.js';
import { acquire } from './lock/acquire.js';
import { bypass } from './lock/bypass.js';
import { type IfBusy, type LockContext, shuttingDown } from './lock/call.js';
import { Calls, failAll } from './lock/calls.js';
import { EventStream } from './lock/events/event-stream.js';
import { LossLog } from './lock/events/loss-log.js';
import type { HeldLock } from './lock/held-lock.js';
import { type Keys, warnOfDoubtfulKeys } from './lock/keys.js';
import type { WorkLock } from './lock/lock.js';
import { Observers } from './lock/observer.js';
import type { CallOptions } from './lock/options.js';
import { OutageWatch } from './lock/outage-watch.js';
import { type OtherSpellings, requestFor } from './lock/spellings.js';
import { WaitQueues } from './lock/waiting/wait-queues.js';
import { DeadlockWatch } from './reports/deadlock-watch.js';
import { Operations } from './reports/operations.js';
import { Reporter } from './reports/reporter.js';
import type { Settings } from './settings.js';
import type { LockStore } from './store/lock-store.js';
import type { BackgroundRenewer } from './watchdog/background-renewer.js';
import type { Holds } from './watchdog/holds.js';
import type { Releaser } from './watchdog/releaser.js';
import type { TimingWheel } from './watchdog/timing-wheel.js';
import { Watchdog } from './watchdog/watchdog.js';

// What work gets after `shutdownTimeout` has aborted its signal, but never more than that timeout.
const TIME_TO_STOP = 1000;

/** Puts the parts behind one `LockService` together, and winds them down at shutdown. */
export class Engine {
  // Through a buffer, as `randomUUID` builds its text from many pieces that every owner would have to walk.
  readonly clientId: string = Buffer.from(randomUUID()).toString();
  readonly events: EventStream;
  readonly losses: LossLog;
  readonly observer: Observers;
  readonly calls: Calls;
  readonly context: LockContext;
  readonly watchdog: Watchdog;
  readonly holds: Holds;
  readonly releaser: Releaser;
  readonly reporter: Reporter;
  readonly operations: Operations;
  private ownersDrawn = 0;
  /** How much of `shutdownTimeout` holders have had. */
  private waited = 0;
  private waiting: Promise<void> | undefined;
  private closing: Promise<void> | undefined;

  constructor(
    readonly settings: Settings,
    readonly store: LockStore,
    readonly wheel: TimingWheel,
    readonly callbacks: UserCallbacks,
    readonly backgroundRenewer: BackgroundRenewer,
  ) {
    this.events = new EventStream(callbacks);
    this.losses = new LossLog(callbacks, wheel);
    this.observer = new Observers(callbacks, [this.losses, this.events]);
    this.calls = new Calls(callbacks);
    this.watchdog = new Watchdog(store, wheel, settings, backgroundRenewer, {
      release: (hold, keep, reply) => queues.release(hold, keep, reply),
      onFreed: (claim) => queues.onFreed(claim),
      onLost: (hold) => {
        this.reporter.onLost(hold);
        this.observer.on({ type: 'lost', hold });
      },
      onRenewalFailed: (hold, error) => this.observer.on({ type: 'renewal-failed', hold, error }),
    });
    this.holds = this.watchdog.holds;
    this.releaser = this.watchdog.releaser;
    const { clientId, holds, calls, releaser, observer } = this;
    const queues: WaitQueues = new WaitQueues(store, wheel, holds, settings.keyPrefix === '');
    const deadlocks = new DeadlockWatch(clientId);
    this.reporter = new Reporter(
      clientId,
      settings,
      store.board,
      holds,
      calls,
      deadlocks,
      callbacks,
      wheel.clock,
    );
    this.operations = new Operations(store, holds, clientId);
    this.context = {
      settings,
      store,
      wheel,
      holds,
      releaser,
      backgroundRenewer,
      calls,
      queues,
      observer,
      callbacks,
      outages: new OutageWatch(store.reach, calls, wheel),
      newOwner: () => this.newOwner(),
      onCall: (call) => this.reporter.wake(call),
    };
    for (const hub of [this, this.context]) concealFields(hub);
  }

  get idle(): boolean {
    return this.calls.size === 0 && this.watchdog.idle;
  }

  newOwner(): string {
    return `${this.clientId}:${++this.ownersDrawn}`;
  }

  acquire(keys: Keys, options: CallOptions, ifBusy: 'throw'): Promise<HeldLock>;
  acquire(keys: Keys, options: CallOptions, ifBusy: IfBusy): Promise<HeldLock | null>;
  acquire(keys: Keys, options: CallOptions, ifBusy: IfBusy): Promise<HeldLock | null> {
    warnOfDoubtfulKeys(keys, options.name, this.callbacks.once);
    return acquire(this.context, requestFor(keys, options), ifBusy);
  }

  /** For a call that runs the work itself, and so may have asked to run it through an outage. */
  acquireForWork(keys: Keys, options: CallOptions, ifBusy: 'throw'): Promise<WorkLock>;
  acquireForWork(
    keys: Keys,
    options: CallOptions,
    ifBusy: IfBusy,
    others?: OtherSpellings,
  ): Promise<WorkLock | null>;
  acquireForWork(
    keys: Keys,
    options: CallOptions,
    ifBusy: IfBusy,
    others?: OtherSpellings,
  ): Promise<WorkLock | null> {
    warnOfDoubtfulKeys(keys, options.name, this.callbacks.once);
    const request = requestFor(keys, options, others);
    const grant = acquire(this.context, request, ifBusy);
    return options.onUnavailable === 'run'
      ? grant.catch((error: unknown) => bypass(this.context, request, error))
      : grant;
  }

  /** Locks are still granted, but no wait outlasts `shutdownTimeout`. */
  drain(): void {
    if (this.calls.phase !== 'running') return;
    this.calls.phase = 'draining';
    for (const call of this.calls.all()) call.hurry();
  }

  /** Ends the waits and holds that there are, as `close` does, and then grants locks again. */
  async settle(): Promise<void> {
    if (this.closing) return;
    await this.waitForHolders();
    if (this.closing) return;
    failAll(this.calls.all(), shuttingDown);
    this.watchdog.abandon();
    this.calls.phase = 'draining';
    this.releaser.retryUntilClosed();
  }

  close(): Promise<void> {
    return (this.closing ??= this.windDown());
  }

  /** One wait for all who ask, as the end of `close` would stop another's timer. */
  private waitForHolders(): Promise<void> {
    return (this.waiting ??= this.pollHolders().finally(() => (this.waiting = undefined)));
  }

  private async pollHolders(): Promise<void> {
    const { calls, watchdog, wheel } = this;
    const { shutdownTimeout } = this.settings;
    this.drain();
    calls.phase = 'closing';
    this.releaser.stopRetrying();
    failAll(
      calls.all().filter((call) => !call.insideLiveHold),
      shuttingDown,
    );

    const startedAt = wheel.now();
    await watchdog.until(() => this.idle, startedAt + shutdownTimeout - this.waited);
    this.waited += wheel.now() - startedAt;
    if (shutdownTimeout === 0 || !watchdog.working) return;
    failAll(calls.all(), shuttingDown);
    await watchdog.abort(Math.min(TIME_TO_STOP, shutdownTimeout));
  }

  private async windDown(): Promise<void> {
    const { calls, watchdog } = this;
    await this.waitForHolders();
    calls.phase = 'closed';
    failAll(calls.all(), shuttingDown);
    this.reporter.close();
    await watchdog.leaveRosters();
    // Closed first: a lock whose work may still run is left to expire, and never freed under that work.
    this.store.close();
    watchdog.abandon();
    this.events.complete();
    this.losses.flush();
    await watchdog.stop();
  }
}

printAs(Engine, ({ holds, calls }) => ({ heldKeys: holds.keyCount, waiters: calls.size }));
