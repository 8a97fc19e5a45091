import { setMaxListeners } from 'node:events';
import { LockLostError, type LockLostReason, LockUsageError } from '../../common/errors.js';
import { outsideCalls } from '../../common/user-callbacks.js';
import { type Scheduler, type Timer, timerFor } from '../../common/timer.js';
import type { HeldLock } from '../../lock/held-lock.js';
import { viewWithSignal } from '../../lock/key-view.js';
import type { Leader } from './leader.js';

/** One hold of a leader key. It lasts while any method runs, and restarts a method that ends before the others. */
export class Term {
  private running = 0;
  private over = false;
  private readonly pauses = new Set<Timer>();
  private onOver!: () => void;

  constructor(
    private readonly lock: HeldLock,
    private readonly wheel: Scheduler,
  ) {}

  /** Resolves once no method runs any more. */
  serve(leaders: readonly Leader[]): Promise<void> {
    if (leaders[0]!.spec.shared) {
      // Each method adds a listener, and Node would warn from the eleventh on.
      setMaxListeners(0, this.lock.signal);
      // One method must not free the lock under the others.
      const release = async (): Promise<void> => this.abort('released');
      const detach = (): Promise<string> =>
        Promise.reject(
          new LockUsageError('it cannot be detached by a shared leader', { key: this.lock.key }),
        );
      Object.defineProperties(this.lock, { release: { value: release }, detach: { value: detach } });
    }
    return new Promise((resolve) => {
      this.onOver = resolve;
      for (const leader of [...leaders]) this.start(leader);
      this.endIfIdle();
    });
  }

  start(leader: Leader): void {
    const { lock } = this;
    if (this.over || !lock.held || lock.signal.aborted) return;
    // This method joined after the lock was requested without a token. End the term, so that the next gets one.
    if (leader.spec.options.fencing && lock.fencingToken === undefined) return this.abort('released');
    if (leader.dueAt > this.wheel.now()) return this.startWhenDue(leader);
    this.running++;
    void this.run(leader);
  }

  /** Tells the methods to stop. */
  abort(reason: LockLostReason): void {
    this.lock.abort(new LockLostError(reason, { key: this.lock.key }));
  }

  private async run(leader: Leader): Promise<void> {
    const { lock } = this;
    // What a shared method has started must stop before it starts again, though the term goes on.
    const own = lock.context.callbacks.guardedController();
    const follow = (): void => own.abort(lock.signal.reason);
    lock.signal.addEventListener('abort', follow);
    try {
      await outsideCalls(() =>
        lock.run(() => leader.run(leader.spec.shared ? viewWithSignal(lock, own.signal) : lock)),
      );
    } catch {
      // Only a loss gets here, and it has been logged.
    }
    lock.signal.removeEventListener('abort', follow);
    outsideCalls(() => own.abort(new LockLostError('released', { key: lock.key })));
    this.running--;
    this.endIfIdle();
    this.start(leader);
  }

  private startWhenDue(leader: Leader): void {
    const timer = timerFor(() => {
      this.pauses.delete(timer);
      this.start(leader);
    });
    this.pauses.add(timer);
    this.wheel.schedule(timer, leader.dueAt);
  }

  private endIfIdle(): void {
    if (this.running > 0) return;
    this.over = true;
    this.abort('released');
    for (const timer of this.pauses) this.wheel.cancel(timer);
    this.onOver();
  }
}
