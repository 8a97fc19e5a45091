import { concealFields } from '../common/printed.js';
import { timerFor } from '../common/timer.js';
import type { LockStore } from '../store/lock-store.js';
import type { BackgroundRenewer } from './background-renewer.js';
import { type HoldListener, Holds } from './holds.js';
import { Releaser } from './releaser.js';
import type { Renewal } from './thread-lease.js';
import type { TimingWheel } from './timing-wheel.js';

const SHUTDOWN_POLL = 5;

/** Keeps this process's locks from their grant to their release, and winds them down at shutdown. */
export class Watchdog {
  readonly holds: Holds;
  readonly releaser: Releaser;

  constructor(
    store: LockStore,
    readonly wheel: TimingWheel,
    settings: Renewal,
    private readonly backgroundRenewer: BackgroundRenewer,
    listener: HoldListener,
  ) {
    this.releaser = new Releaser(store, wheel);
    store.holder = this.holds = new Holds(store, wheel, settings, backgroundRenewer, this.releaser, listener);
    for (const hub of [this, this.holds, wheel]) concealFields(hub);
  }

  /** Whether nothing is held, and no release is under way. */
  get idle(): boolean {
    return this.holds.keyCount === 0 && this.releaser.idle;
  }

  /** Whether any work still relies on a lock. */
  get working(): boolean {
    return this.holds.all().some((hold) => hold.alive);
  }

  /** Resolves once the condition holds, or at the deadline. */
  until(condition: () => boolean, deadline: number): Promise<void> {
    const { wheel } = this;
    return new Promise((resolve) => {
      const check = (): void =>
        condition() || wheel.now() >= deadline
          ? resolve()
          : wheel.schedule(timer, wheel.now() + SHUTDOWN_POLL);
      const timer = timerFor(check);
      check();
    });
  }

  /** Aborts every holder's signal, and gives work that stops on it `time` to release its locks. */
  abort(time: number): Promise<void> {
    const { holds, wheel } = this;
    holds.abort(holds.all().filter((hold) => hold.alive));
    return this.until(() => holds.keyCount === 0, wheel.now() + time);
  }

  /** Stops renewing. The locks are left to expire, as their work may still run. */
  abandon(): void {
    const { holds } = this;
    holds.leftBehind ||= holds.keyCount > 0;
    for (const hold of holds.all()) if (hold.leased) hold.lose('shutdown');
  }

  /** Before the store closes. A process that leaves a lock behind stays in the rosters, so that a failover waits it out. */
  async leaveRosters(): Promise<void> {
    const { membership, holding, leftBehind } = this.holds;
    if (membership && !holding && !leftBehind) await membership.leave();
    membership?.close();
  }

  async stop(): Promise<void> {
    this.wheel.stop();
    await this.backgroundRenewer.close();
  }
}
