import { type Branch, nextId } from '../branch.js';
import { closeEntries, type HoldEntry } from '../hold-entry.js';
import type { LockContext } from '../call.js';
import { LockLostError } from '../../common/errors.js';
import type { UserCallbacks } from '../../common/user-callbacks.js';
import { RULES } from '../../common/mode.js';
import { printAs } from '../../common/printed.js';
import type { Hold } from '../../watchdog/hold.js';
import { KeptHold, KeptHolds, TransactionHold } from './kept-holds.js';
import { LossWatch } from './loss-watch.js';
import type { Scope } from './scope.js';

/** A transaction, or a scope and those that have joined it. It keeps its locks until the last of them has ended. */
export class OpenScope implements Scope {
  readonly id = nextId();
  readonly losses: LossWatch;
  readonly services = new Map<LockContext, KeptHolds>();
  /** The holds of calls with `reentrant: false`. Re-entering one does not bring it into the scope. */
  readonly outside = new WeakSet<Hold>();
  private members = 0;
  private readonly releaseListeners: (() => void)[] = [];

  /** A transaction keeps only what protects a write, as nobody has asked for it to keep anything. */
  constructor(
    callbacks: UserCallbacks,
    readonly isTransaction: boolean,
  ) {
    this.losses = new LossWatch(callbacks);
  }

  get open(): boolean {
    return this.members > 0;
  }

  get signal(): AbortSignal {
    return this.losses.signal;
  }

  // Bound, as the work may take it out of its parameter.
  readonly assertHeld = (): void => {
    this.assertNotLost();
    if (!this.open) throw new LockLostError('released');
  };

  assertNotLost(result?: unknown): void {
    const lost = this.losses.check();
    if (lost) throw lost.lostError(result);
  }

  join(): void {
    this.members++;
  }

  /** Never rejects. Call it in the async context of the scope's caller. */
  async leave(failed: boolean): Promise<void> {
    if (--this.members > 0) return;
    const entries = [...this.services.values()].flatMap((kept) => kept.giveUp());
    this.losses.endWork(failed);
    await new Promise<void>((resolve) => closeEntries(entries, resolve));
    this.losses.stop();
    for (const listener of this.releaseListeners.splice(0)) listener();
  }

  afterRelease(callback: () => void): void {
    this.releaseListeners.push(callback);
  }

  relyOn(entries: readonly HoldEntry[], branch: Branch | undefined, context?: LockContext): void {
    // A transaction does not roll back for work that it never waits for.
    const unawaited = this.isTransaction && branch?.nearestUnawaited();
    if (unawaited && unawaited.id > this.id)
      return unawaited.listen(() => this.relyOn(entries, branch, context));
    for (const { hold } of entries) {
      const concerned = this.isTransaction ? RULES[hold.claim.mode].sole : !this.outside.has(hold);
      if (this.open && concerned) this.losses.add(hold, context);
    }
  }

  keptBy(context: LockContext): KeptHolds {
    const kept =
      this.services.get(context) ?? new KeptHolds(context, this.isTransaction ? TransactionHold : KeptHold);
    this.services.set(context, kept);
    return kept;
  }
}

printAs(OpenScope, ({ losses, open }) => ({ keys: losses.keys, held: open && !losses.find() }));
