import { real } from '../common/clock.js';
import { loadTime, storeTime } from '../common/shared-time.js';
import { type Admission, type Guard, type Hindrance, UNGUARDED } from '../store/guard.js';
import type { RedisStore } from '../store/redis-store.js';
import { StoreError } from '../store/store-error.js';
import { deadlineOf, isRenewalDue } from '../watchdog/lease.js';
import type { Renewer } from '../watchdog/thread/renewer.js';
import {
  KEPT_UNTIL,
  LAPSES_AT,
  type RenewalApproval,
  type RenewalApprovals,
  RENEWS_FROM,
} from './renewal-approvals.js';
import { Rosters, seal } from './roster.js';

const TICKS_PER_LEASE = 12;
const SLOWEST_TICK = 500;

const NO_APPROVAL: Hindrance = {
  type: 'wait',
  error: () => new StoreError('safeFailover has yet to check in on this master', 'transient', false),
};

const lapseOf = ({ times }: RenewalApproval): number =>
  Math.max(loadTime(times, LAPSES_AT), loadTime(times, KEPT_UNTIL));

/**
 * In the renewal thread: checks in while the main thread is blocked. Under a strict policy it also keeps renewals away
 * from any master on which the main thread has not recovered.
 */
export class ThreadGuard implements Guard {
  readonly lookInterval = undefined;
  private readonly rosters: Rosters;
  private readonly checkingIn = new Set<RenewalApproval>();

  constructor(
    private readonly store: RedisStore,
    private approvals: RenewalApprovals,
    private readonly renewer: Renewer,
  ) {
    this.rosters = new Rosters(store.renewalConnection, approvals.settings);
    real.setInterval(() => this.tick(), Math.min(approvals.settings.lease / TICKS_PER_LEASE, SLOWEST_TICK));
  }

  take(approvals: RenewalApprovals): void {
    this.approvals = approvals;
    this.store.wake();
  }

  admit(): Admission {
    // Blocked work cannot heed its signal, so its lock is renewed on any master that has it.
    if (!this.approvals.settings.strict) return UNGUARDED;
    const time = real.now();
    const identities = this.approvals.list
      .filter((approval) => time >= loadTime(approval.times, RENEWS_FROM) && time < lapseOf(approval))
      .map(({ identity }) => identity)
      .join(' ');
    // A late reply stays valid: a recovery writes the hold for as long as any renewal of this thread can reach.
    return identities ? { type: 'pass', seal, identities, valid: () => true } : NO_APPROVAL;
  }

  onOtherMaster(): void {}

  private tick(): void {
    this.store.wake();
    if (!this.renewer.mainIsBlocked) return;
    const time = real.now();
    for (const approval of this.approvals.list) {
      const lapsesAt = lapseOf(approval);
      const due = time < lapsesAt && isRenewalDue(lapsesAt, this.approvals.settings.lease, time);
      const revoked = loadTime(approval.times, RENEWS_FROM) === Infinity;
      // After a slot migration the master has another roster, and a check-in on the old one protects nothing.
      if (due && !revoked && !this.checkingIn.has(approval) && this.rosters.isCurrent(approval.location))
        void this.checkIn(approval, time);
    }
  }

  private async checkIn(approval: RenewalApproval, sentAt: number): Promise<void> {
    const { location, identity, joinedAt, times } = approval;
    this.checkingIn.add(approval);
    const view = await this.rosters.checkIn(location, { recovered: { identity } }).catch(() => undefined);
    this.checkingIn.delete(approval);
    // A membership that has lapsed meanwhile stays lapsed, though the main thread has not noticed yet.
    if (view?.identity === identity && view.joinedAt === joinedAt && real.now() < lapseOf(approval))
      storeTime(times, KEPT_UNTIL, deadlineOf(sentAt, this.approvals.settings.lease));
  }
}
