import type { Applicant, Enrolment, Keeper } from '../calls/enclosure.js';
import { closeLevels, type Level } from '../calls/level.js';
import type { Request } from '../calls/observer.js';
import type { TransactionContext } from '../calls/transaction-check.js';
import { LockLostError } from '../common/errors.js';
import type { Foreign } from '../common/foreign.js';
import { printAs } from '../common/printed.js';
import type { Hold } from '../holding/hold.js';
import { KeptHolds } from './kept-holds.js';
import { LossWatch } from './loss-watch.js';
import type { Scope } from './scope.js';

/** An outermost scope and those that have joined it. It keeps its locks until the last of them has ended. */
export class OpenScope implements Scope, Keeper {
  readonly losses: LossWatch;
  private members = 0;
  private readonly services = new Map<TransactionContext, KeptHolds>();
  /** The holds of calls with `reentrant: false`. Re-entering one does not bring it into the scope. */
  private readonly outside = new WeakSet<Hold>();
  private readonly releaseListeners: (() => void)[] = [];

  constructor(foreign: Foreign) {
    this.losses = new LossWatch(foreign);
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
    const lost = this.losses.find();
    if (lost) throw lost.lostError(result);
  }

  join(): void {
    this.members++;
  }

  /** Never rejects. Call it in the async context of the scope's caller. */
  async leave(): Promise<void> {
    if (--this.members > 0) return;
    const services = [...this.services.values()];
    const levels = services.flatMap((kept) => kept.giveUp());
    this.losses.endWork();
    for (const kept of services) kept.checkTransaction();
    await new Promise<void>((resolve) => closeLevels(levels, resolve));
    this.losses.stop();
    for (const listener of this.releaseListeners.splice(0)) listener();
  }

  afterRelease(callback: () => void): void {
    this.releaseListeners.push(callback);
  }

  relyOn(levels: readonly Level[]): void {
    for (const { hold } of levels) if (this.open && !this.outside.has(hold)) this.losses.add(hold);
  }

  enrol(call: Applicant, request: Request, context: TransactionContext): Enrolment {
    const kept = this.services.get(context) ?? new KeptHolds(context);
    this.services.set(context, kept);
    if (request.options.reentrant) kept.expect(call, request);
    return {
      get holding() {
        return kept.holding;
      },
      levels: () => kept.levels(),
      wayInto: (key, around) => kept.wayInto(key, around),
      withdraw: () => kept.forget(call, request),
      granted: (levels, reentered) => {
        kept.forget(call, request);
        if (!request.options.reentrant) for (const { hold } of levels) this.outside.add(hold);
        const inside = levels.filter(({ hold }) => !this.outside.has(hold));
        if (!this.open || inside.length === 0) return undefined;
        const overtaken = kept.keep(inside, request, reentered);
        this.relyOn(inside);
        call.overtake(overtaken);
        return this;
      },
    };
  }
}

printAs(OpenScope, ({ losses, open }) => ({ keys: losses.keys, held: open && !losses.find() }));
