import { real } from '../common/clock.js';
import { loadTime, storeTime } from '../common/shared-time.js';
import { type Admission, type Guard, type Hindrance, UNGUARDED } from '../store/guard.js';
import type { RedisStore } from '../store/redis-store.js';
import { StoreError } from '../store/store-error.js';
import { deadlineOf } from '../watchdog/lease.js';
import { seal } from './guarded-scripts.js';
import { KEPT_UNTIL, LAPSES_AT, type Mandate, type Mandates, RENEWS_FROM } from './mandates.js';
import { Rosters } from './roster.js';

interface MainThread {
  /** It stands still, and has holds to keep. */
  readonly standingIn: boolean;
  /** On its clock. */
  now(): number;
}

const LOOKS_PER_LEASE = 12;
const SLOWEST_LOOK = 500;

const NO_MANDATE: Hindrance = {
  type: 'wait',
  error: () => new StoreError('safeFailover has yet to check in on this master', 'transient', false),
};

const lapseOf = ({ times }: Mandate): number =>
  Math.max(loadTime(times, LAPSES_AT), loadTime(times, KEPT_UNTIL));

/** In the renewal thread: keeps the membership, and under a strict policy lets renewals go only where the main thread has recovered. */
export class StandIn implements Guard {
  readonly lookInterval = undefined;
  private readonly rosters: Rosters;
  private readonly checking = new Set<Mandate>();

  constructor(
    private readonly store: RedisStore,
    private mandates: Mandates,
    private readonly main: MainThread,
  ) {
    this.rosters = new Rosters(store.renewalConnection, mandates.settings);
    real.setInterval(() => this.look(), Math.min(mandates.settings.lease / LOOKS_PER_LEASE, SLOWEST_LOOK));
  }

  take(mandates: Mandates): void {
    this.mandates = mandates;
    this.store.wake();
  }

  admit(): Admission {
    // Blocked work cannot heed its signal, so its lock is renewed on any master that has it.
    if (!this.mandates.settings.strict) return UNGUARDED;
    const time = this.main.now();
    const identities = this.mandates.list
      .filter((mandate) => time >= loadTime(mandate.times, RENEWS_FROM) && time < lapseOf(mandate))
      .map(({ identity }) => identity)
      .join(' ');
    // A late answer does no harm: the main thread takes a covered hold again for as long as any renewal can reach.
    return identities ? { type: 'pass', seal, identities, valid: () => true } : NO_MANDATE;
  }

  onOtherMaster(): void {}

  private look(): void {
    this.store.wake();
    if (!this.main.standingIn) return;
    const time = this.main.now();
    for (const mandate of this.mandates.list) {
      const left = lapseOf(mandate) - time;
      const due = left > 0 && left < (this.mandates.settings.lease * 2) / 3;
      const revoked = loadTime(mandate.times, RENEWS_FROM) === Infinity;
      // Nobody waits for a member of a roster that a migration has replaced.
      if (due && !revoked && !this.checking.has(mandate) && this.rosters.isCurrent(mandate.place))
        void this.checkIn(mandate, time);
    }
  }

  private async checkIn(mandate: Mandate, sentAt: number): Promise<void> {
    const { place, identity, joinedAt, times } = mandate;
    this.checking.add(mandate);
    const view = await this.rosters.checkIn(place, { standing: { identity } }).catch(() => undefined);
    this.checking.delete(mandate);
    // A membership that has lapsed stays lapsed, whether or not the main thread has looked.
    if (view?.identity === identity && view.joinedAt === joinedAt && this.main.now() < lapseOf(mandate))
      storeTime(times, KEPT_UNTIL, deadlineOf(sentAt, this.mandates.settings.lease));
  }
}
