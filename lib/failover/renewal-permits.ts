import { loadTime, storeTime } from '../common/shared-time.js';
import { SETTLED } from '../store/guard.js';
import type { RosterLocation, RosterSettings } from './roster.js';
import type { MasterSession } from './master-session.js';

/** Lets the renewal thread act for a seat, on the one master where the main thread has recovered. */
export interface RenewalPermit {
  readonly location: RosterLocation;
  readonly identity: string;
  readonly joinedAt: string;
  /** In shared memory, on the main thread's clock. */
  readonly times: BigInt64Array;
}

/** From when locks may be renewed, and `Infinity` once it is revoked; the seat's time of lapse; and the thread's. */
export const [RENEWS_FROM, LAPSES_AT, KEPT_UNTIL] = [0, 1, 2];

export interface RenewalPermits {
  readonly settings: RosterSettings;
  readonly list: readonly RenewalPermit[];
}

/** Keeps the mandates in step with the seats. */
export class PermitIssuer {
  private readonly bySession = new Map<MasterSession, RenewalPermit & { readonly term: number }>();

  constructor(
    private readonly settings: RosterSettings,
    private readonly publish: (permits: RenewalPermits) => void,
  ) {
    publish({ settings, list: [] });
  }

  /** Also gives each seat what the thread has added to its membership. */
  update(sessions: readonly MasterSession[]): void {
    let changed = false;
    for (const [session, { term, location, joinedAt, times }] of this.bySession) {
      if (session.joinedAt) session.lapsesAt = Math.max(session.lapsesAt, loadTime(times, KEPT_UNTIL));
      if (
        sessions.includes(session) &&
        term === session.term &&
        location === session.location &&
        joinedAt === session.joinedAt
      )
        continue;
      storeTime(times, RENEWS_FROM, Infinity);
      changed = this.bySession.delete(session);
    }
    for (const session of sessions.filter(({ checkedIn }) => checkedIn)) {
      const { location, joinedAt, term } = session;
      const { identity, settledAt } = session.master!;
      if (!this.bySession.has(session)) {
        const times = new BigInt64Array(new SharedArrayBuffer(24));
        this.bySession.set(session, { location, identity, joinedAt: joinedAt!, term, times });
        changed = true;
      }
      const { times } = this.bySession.get(session)!;
      storeTime(times, RENEWS_FROM, session.stage >= SETTLED ? 0 : settledAt);
      storeTime(times, LAPSES_AT, session.lapsesAt);
    }
    if (changed) this.publish({ settings: this.settings, list: [...this.bySession.values()] });
  }
}
