import { LockBusyError } from '../common/errors.js';
import type { Scheduler } from '../common/timer.js';
import { type Caller, Wait } from './waiting/wait.js';
import type { Branch } from './branch.js';
import { closeEntries, type Deferred, HoldEntry } from './hold-entry.js';
import type { CallOptions } from './options.js';
import { conflictOf } from './reentry.js';

export interface Deferrer extends Caller {
  readonly options: CallOptions;
  /** Somebody waits for it after all, or the code around it has ended and `kept` has the keys for it. */
  onDue(kept: HoldEntry[]): void;
}

const NEVER_BEGAN =
  'it was started inside a lock or transaction that has this key, was not awaited, and that did not end in time. ' +
  'If its caller waits for it, await it. Or state reentrant: true, to run it beside its caller';

/** A nested call that nobody waits for. It waits until the code around it has ended, or until it is awaited. */
export class Deferral extends Wait<Deferrer> {
  private readonly queued = new Map<HoldEntry, Deferred>();
  private readonly kept: HoldEntry[] = [];
  private readonly onAwaited = (): void => {
    if (this.over) return;
    this.end();
    this.withdraw();
    this.caller.onDue([]);
  };

  /** `around` has an entry for each key that the call would re-enter. */
  constructor(
    caller: Deferrer,
    private readonly branch: Branch,
    readonly around: readonly HoldEntry[],
    wheel: Scheduler,
  ) {
    super(caller, around[0]!.hold.claim.key, wheel);
  }

  start(): void {
    this.branch.listen(this.onAwaited);
    for (const entry of this.around) {
      const deferred: Deferred = (turn) => {
        const { hold } = entry;
        const { options } = this.caller;
        // Otherwise the call competes as a new owner: none of its work has relied on this hold.
        const usable = !hold.loss && !hold.exit && hold.terms.maxHoldTime === Infinity;
        const keeps = !this.over && usable && !conflictOf(hold, options);
        if (keeps) this.kept.push(new HoldEntry(hold, { ...options, maxHoldTime: Infinity }, turn));
        this.queued.delete(entry);
        // Later, when the entries around it have all closed.
        queueMicrotask(() => this.finish());
        return keeps;
      };
      this.queued.set(entry, deferred);
      entry.turn.defer(deferred);
    }
    this.watchDeadline();
  }

  protected override end(): void {
    super.end();
    this.branch.stopListening(this.onAwaited);
  }

  protected onDeadline(): void {
    this.fail(new LockBusyError(NEVER_BEGAN, { key: this.key }));
  }

  protected withdraw(): void {
    for (const [entry, deferred] of this.queued) entry.turn.cancel(deferred);
    closeEntries(this.kept.splice(0), () => {});
  }

  private finish(): void {
    if (this.over) return;
    // The code that still has its other keys may need these again.
    if (this.queued.size > 0) return closeEntries(this.kept.splice(0), () => {});
    this.end();
    this.caller.onDue(this.kept);
  }
}
