import { LockLostError } from '../../common/errors.js';
import { outsideCalls, type UserCallbacks } from '../../common/user-callbacks.js';
import { harmsWork, type Hold } from '../../watchdog/hold.js';
import { deadlineOf, renewalInterval } from '../../watchdog/lease.js';
import type { LockContext } from '../call.js';

/** Finds the first loss among the holds that a scope relies on. */
export class LossWatch {
  /** Each with its service, if a call in the scope has taken it. */
  readonly holds = new Map<Hold, LockContext | undefined>();
  /** The rest, which the work has entered, as by `lock.run`. */
  private readonly entered = new Set<Hold>();
  /** By each service's clock: until then, its holds report any loss to their listeners. */
  private readonly quietUntil = new Map<LockContext, number>();
  private lost: Hold | undefined = undefined;
  private working = true;
  private failed = false;
  private controller: AbortController | undefined = undefined;
  private readonly onLoss = (): void => void this.find();

  constructor(private readonly callbacks: UserCallbacks) {}

  get keys(): string[] {
    return [...this.holds.keys()].map(({ claim }) => claim.key);
  }

  get signal(): AbortSignal {
    this.controller ??= this.callbacks.guardedController();
    this.check();
    return this.controller.signal;
  }

  add(hold: Hold, context: LockContext | undefined): void {
    if (context) {
      this.holds.set(hold, context);
      this.entered.delete(hold);
      this.planRead(hold, context);
    } else if (!this.holds.has(hold)) {
      this.holds.set(hold, undefined);
      this.entered.add(hold);
    }
    hold.listen(this.onLoss);
    if (hold.loss) this.find();
  }

  /** Reads every hold. */
  find(): Hold | undefined {
    return this.findAmong(this.holds.keys());
  }

  /** As `find`, but reads the holds only when time alone may have ended one. */
  check(): Hold | undefined {
    let due = false;
    for (const [{ wheel, holds }, until] of this.quietUntil) {
      const now = wheel.now();
      // A lapse that this finds is reported to the listeners.
      holds.membership?.lossOf(this, now);
      due ||= now >= until;
    }
    if (!due || this.find()) return this.findAmong(this.entered);
    this.quietUntil.clear();
    for (const [hold, context] of this.holds) if (context && hold.alive) this.planRead(hold, context);
    return this.lost;
  }

  /** Work that has `failed` may have left parts running, which the signal tells to stop. */
  endWork(failed: boolean): void {
    this.failed = failed;
    this.find();
    this.working = false;
  }

  stop(): void {
    this.find();
    for (const hold of this.holds.keys()) hold.stopListening(this.onLoss);
    for (const each of [this.holds, this.entered, this.quietUntil]) each.clear();
  }

  private planRead({ expiresAt, longestLease, watchdogTimeout }: Hold, context: LockContext): void {
    // The longest lease has the widest safety margin, so no deadline is earlier than this.
    const lease = Math.max(longestLease, watchdogTimeout);
    const deadline = deadlineOf(expiresAt - lease, lease);
    // What the renewal thread finds reaches no listener until the hold is read.
    const soon = context.wheel.now() + renewalInterval(watchdogTimeout) / 10;
    this.quietUntil.set(context, Math.min(deadline, soon, this.quietUntil.get(context) ?? Infinity));
  }

  private findAmong(holds: Iterable<Hold>): Hold | undefined {
    for (const hold of holds) {
      if (this.lost) break;
      if (harmsWork(hold, this.working)) this.lost ??= hold;
    }
    const { lost, controller } = this;
    if ((lost || this.failed) && controller?.signal.aborted === false)
      outsideCalls(() => controller.abort(lost?.lostError() ?? new LockLostError('released')));
    return lost;
  }
}
