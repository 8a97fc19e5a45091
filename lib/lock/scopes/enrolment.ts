import type { Applicant, Enrolment, Keeper, WayIn } from '../enclosure.js';
import type { HoldEntry } from '../hold-entry.js';
import type { Request } from '../observer.js';
import type { TransactionContext } from '../transaction-check.js';
import { RULES } from '../../common/mode.js';
import { TransactionHold } from './kept-hold.js';
import type { OpenScope } from './open-scope.js';

/** One call in the scopes around it. Each keeps the keys inside the one before, so those side by side take turns. */
export class ScopeEnrolment implements Enrolment {
  private readonly keepers: OpenScope[] = [];
  private readonly transactionHolds: [OpenScope, TransactionHold][] = [];

  /** `scopes` come outermost first. */
  constructor(
    private readonly scopes: readonly OpenScope[],
    private readonly call: Applicant,
    private readonly request: Request,
    private readonly context: TransactionContext,
  ) {
    for (const scope of scopes)
      if (request.options.reentrant || scope.isTransaction) scope.keptBy(context).expect(call, request);
  }

  get holding(): boolean {
    return this.scopes.some((scope) => scope.keptBy(this.context).holding);
  }

  get outlastsLimits(): boolean {
    return RULES[this.request.options.mode].sole && this.scopes.some(({ isTransaction }) => isTransaction);
  }

  get keeper(): Keeper | undefined {
    return this.keepers.find(({ open }) => open);
  }

  *entries(from: number): Iterable<HoldEntry> {
    for (const scope of this.scopes) if (scope.id > from) yield* scope.keptBy(this.context).entries();
  }

  wayInto(key: string, around: WayIn | undefined): WayIn | undefined {
    let way = around;
    for (const scope of this.scopes) {
      const entry = scope.keptBy(this.context).wayInto(key, way?.entry);
      if (!entry || entry === way?.entry) continue;
      const afterRelease = scope.isTransaction && (way ? way.afterRelease : entry.turn.outermost);
      way = { entry, since: scope.id, afterRelease };
    }
    // Without the transaction it would have waited for the calls before it, and for no commit.
    return this.request.options.reentrant || way?.afterRelease ? way : undefined;
  }

  granted(entries: readonly HoldEntry[], reentered: boolean): void {
    const { request } = this;
    const overtaken = new Set<Applicant>();
    this.withdraw();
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
    for (const scope of this.keepers) scope.relyOn(entries, this.call.frame?.branch);
    this.call.overtake([...overtaken]);
  }

  onClosing(): void {
    for (const [scope, kept] of this.transactionHolds) {
      // A commit or a detach has taken it away otherwise.
      if (scope.keptBy(this.context).byHold.get(kept.entries[0].hold) === kept)
        kept.onCallEnding(this.request.options);
    }
  }

  withdraw(): void {
    for (const scope of this.scopes) scope.keptBy(this.context).forget(this.call, this.request);
  }

  private keptOf(entries: readonly HoldEntry[], { isTransaction, outside }: OpenScope): readonly HoldEntry[] {
    const { mode, reentrant } = this.request.options;
    if (isTransaction) return RULES[mode].sole ? entries : [];
    if (!reentrant) for (const { hold } of entries) outside.add(hold);
    return entries.filter(({ hold }) => !outside.has(hold));
  }
}
