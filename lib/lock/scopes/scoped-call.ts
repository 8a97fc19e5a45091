import { RULES } from '../../common/mode.js';
import type { Call, LockContext } from '../call.js';
import type { HoldEntry } from '../hold-entry.js';
import type { Request } from '../observer.js';
import type { WayIn } from '../reentry.js';
import { TransactionHold } from './kept-holds.js';
import type { OpenScope } from './open-scope.js';

/** One call in the scopes around it. Each keeps the keys inside the one before, so those side by side take turns. */
export class ScopedCall {
  private readonly request: Request;
  private readonly context: LockContext;
  private readonly keepers: OpenScope[] = [];
  private readonly transactionHolds: [OpenScope, TransactionHold][] = [];

  /** `scopes` come outermost first. */
  constructor(
    private readonly scopes: readonly OpenScope[],
    private readonly call: Call,
  ) {
    const { request, context } = call;
    this.request = request;
    this.context = context;
    for (const scope of scopes)
      if (request.options.reentrant || scope.isTransaction) scope.keptBy(context).expect(call, request);
  }

  /** They have locks, and may need more to finish. */
  get holding(): boolean {
    return this.scopes.some((scope) => scope.keptBy(this.context).holding);
  }

  /** A transaction keeps the keys beyond the call's own `leaseTime` and `maxHoldTime`. */
  get outlastsCall(): boolean {
    return RULES[this.request.options.mode].sole && this.scopes.some(({ isTransaction }) => isTransaction);
  }

  /** The outermost that keeps the keys after the call, and has not ended. */
  get keeper(): OpenScope | undefined {
    return this.keepers.find(({ open }) => open);
  }

  /** What the scopes with a higher id than `from` keep so far. */
  *entries(from: number): Iterable<HoldEntry> {
    for (const scope of this.scopes) if (scope.id > from) yield* scope.keptBy(this.context).entries();
  }

  /** `around` is the way through the nearest lock around the call. */
  findWayIn(key: string, around: WayIn | undefined): WayIn | undefined {
    let way = around;
    for (const scope of this.scopes) {
      const entry = scope.keptBy(this.context).wayInto(key, way?.entry);
      if (!entry || entry === way?.entry) continue;
      const onlyKept = scope.isTransaction && (way ? way.keptBy : entry.turn.outermost);
      way = { entry, since: scope.id, keptBy: onlyKept ? 'transaction' : undefined };
    }
    // With `reentrant: false` a call waits for the calls before it, but must not wait for its own transaction's commit.
    return this.request.options.reentrant || way?.keptBy ? way : undefined;
  }

  /** The call has its keys. */
  keep(entries: readonly HoldEntry[], reentered: boolean): void {
    const { request } = this;
    const overtaken = new Set<Call>();
    for (const scope of this.scopes) {
      const inside = this.keptOf(entries, scope);
      if (!scope.open || inside.length === 0) continue;
      this.keepers.push(scope);
      for (const entry of inside) {
        const kept = scope.keptBy(this.context).keep(entry, request, reentered, overtaken);
        if (kept instanceof TransactionHold) this.transactionHolds.push([scope, kept]);
      }
    }
    // Only once all is in order, as a loss runs users' listeners.
    for (const scope of this.keepers) scope.relyOn(entries, this.call.frame?.branch, this.context);
    // These still wait for a key that a scope now keeps, and would wait until it ends.
    const others = [...overtaken].filter(({ restartable }) => restartable);
    for (const call of others) call.overtaken = true;
    for (const call of others) call.proceed();
  }

  onClosing(): void {
    for (const [scope, kept] of this.transactionHolds) {
      // A commit or a detach has taken it away otherwise.
      if (scope.keptBy(this.context).byHold.get(kept.entries[0].hold) === kept)
        kept.onCallEnding(this.request.options);
    }
  }

  stopExpecting(): void {
    for (const scope of this.scopes) scope.keptBy(this.context).forget(this.call, this.request);
  }

  private keptOf(entries: readonly HoldEntry[], { isTransaction, outside }: OpenScope): readonly HoldEntry[] {
    const { mode, reentrant } = this.request.options;
    if (isTransaction) return RULES[mode].sole ? entries : [];
    if (!reentrant) for (const { hold } of entries) outside.add(hold);
    return entries.filter(({ hold }) => !outside.has(hold));
  }
}
