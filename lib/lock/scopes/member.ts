import type { Branch } from '../branch.js';
import { currentFrame, type Frame, frameFor } from '../context.js';
import type { Applicant, Enclosure, Enrolment, Keeper } from '../enclosure.js';
import type { HoldEntry } from '../hold-entry.js';
import type { Request } from '../observer.js';
import type { TransactionContext } from '../transaction-check.js';
import type { UserCallbacks } from '../../common/user-callbacks.js';
import { ScopeEnrolment } from './enrolment.js';
import { OpenScope } from './open-scope.js';

/** One piece of work in a scope. What it starts after its own end belongs to the work around it, if any is left. */
export class Member implements Enclosure {
  readonly scope: OpenScope;
  /** For its work. */
  readonly frame: Frame;
  private running = true;
  private outer = Member.current();

  /** A scope joins the scope around it. A transaction commits by itself, so it neither joins nor is joined. */
  constructor(callbacks: UserCallbacks, isTransaction: boolean) {
    const { outer } = this;
    // Work that keeps starting its own successor would otherwise grow the chain for ever.
    if (outer) outer.outer = outer.outer?.nearestRunning();
    const joins = outer && !isTransaction && !outer.scope.isTransaction;
    this.scope = joins ? outer.scope : new OpenScope(callbacks, isTransaction);
    this.scope.join();
    this.frame = { ...frameFor(undefined), scope: this };
  }

  static current(): Member | undefined {
    return (currentFrame()?.scope as Member | undefined)?.nearestRunning();
  }

  /** Those that have not ended, outermost first. */
  get scopes(): OpenScope[] {
    const scopes = new Set<OpenScope>();
    for (let member = this.nearestRunning(); member; member = member.outer?.nearestRunning())
      scopes.add(member.scope);
    return [...scopes].reverse();
  }

  get keeper(): Keeper | undefined {
    return this.scopes[0];
  }

  get inTransaction(): boolean {
    return this.scopes.some(({ isTransaction }) => isTransaction);
  }

  enrol(call: Applicant, request: Request, context: TransactionContext): Enrolment | undefined {
    const { scopes } = this;
    return scopes.length > 0 ? new ScopeEnrolment(scopes, call, request, context) : undefined;
  }

  relyOn(entries: readonly HoldEntry[], branch: Branch | undefined): void {
    for (const scope of this.scopes) scope.relyOn(entries, branch);
  }

  /** Never rejects. Call it in the async context of the work's caller. */
  leave(failed: boolean): Promise<void> {
    const { scope } = this;
    this.running = false;
    const left = scope.leave(failed);
    if (!scope.open && !scope.isTransaction && !this.keeper)
      for (const kept of scope.services.values()) kept.checkTransaction();
    return left;
  }

  private nearestRunning(): Member | undefined {
    return this.running ? this : this.outer?.nearestRunning();
  }
}
