import { real } from '../common/clock.js';
import { loadTime, storeTime } from '../common/shared-time.js';
import { type Admission, type Guard, type Hindrance, UNGUARDED } from '../store/guard.js';
import type { RedisStore } from '../store/redis-store.js';
import { StoreError } from '../store/store-error.js';
import { deadlineOf } from '../watchdog/lease.js';
import { seal } from './guarded-scripts.js';
import {
  KEPT_UNTIL,
  LAPSES_AT,
  type RenewalPermit,
  type RenewalPermits,
  RENEWS_FROM,
} from './renewal-permits.js';
import { Rosters } from './roster.js';

interface MainThread {
  /** It stands still, and has holds to keep. */
  readonly mainIsBlocked: boolean;
  /** On its clock. */
  now(): number;
}

const LOOKS_PER_LEASE = 12;
const SLOWEST_LOOK = 500;

const NO_PERMIT: Hindrance = {
  type: 'wait',
  error: () => new StoreError('safeFailover has yet to check in on this master', 'transient', false),
};

const lapseOf = ({ times }: RenewalPermit): number =>
  Math.max(loadTime(times, LAPSES_AT), loadTime(times, KEPT_UNTIL));

/** In the renewal thread: keeps the membership, and under a strict policy lets renewals go only where the main thread has recovered. */
export class ThreadGuard implements Guard {
  readonly lookInterval = undefined;
  private readonly rosters: Rosters;
  private readonly checking = new Set<RenewalPermit>();

  constructor(
    private readonly store: RedisStore,
    private permits: RenewalPermits,
    private readonly main: MainThread,
  ) {
    this.rosters = new Rosters(store.renewalConnection, permits.settings);
    real.setInterval(() => this.look(), Math.min(permits.settings.lease / LOOKS_PER_LEASE, SLOWEST_LOOK));
  }

  take(permits: RenewalPermits): void {
    this.permits = permits;
    this.store.wake();
  }

  admit(): Admission {
    // Blocked work cannot heed its signal, so its lock is renewed on any master that has it.
    if (!this.permits.settings.strict) return UNGUARDED;
    const time = this.main.now();
    const identities = this.permits.list
      .filter((permit) => time >= loadTime(permit.times, RENEWS_FROM) && time < lapseOf(permit))
      .map(({ identity }) => identity)
      .join(' ');
    // A late answer does no harm: the main thread takes a covered hold again for as long as any renewal can reach.
    return identities ? { type: 'pass', seal, identities, valid: () => true } : NO_PERMIT;
  }

  onOtherMaster(): void {}

  private look(): void {
    this.store.wake();
    if (!this.main.mainIsBlocked) return;
    const time = this.main.now();
    for (const permit of this.permits.list) {
      const left = lapseOf(permit) - time;
      const due = left > 0 && left < (this.permits.settings.lease * 2) / 3;
      const revoked = loadTime(permit.times, RENEWS_FROM) === Infinity;
      // Nobody waits for a member of a roster that a migration has replaced.
      if (due && !revoked && !this.checking.has(permit) && this.rosters.isCurrent(permit.location))
        void this.checkIn(permit, time);
    }
  }

  private async checkIn(permit: RenewalPermit, sentAt: number): Promise<void> {
    const { location, identity, joinedAt, times } = permit;
    this.checking.add(permit);
    const view = await this.rosters.checkIn(location, { recovered: { identity } }).catch(() => undefined);
    this.checking.delete(permit);
    // A membership that has lapsed stays lapsed, whether or not the main thread has looked.
    if (view?.identity === identity && view.joinedAt === joinedAt && this.main.now() < lapseOf(permit))
      storeTime(times, KEPT_UNTIL, deadlineOf(sentAt, this.permits.settings.lease));
  }
}
