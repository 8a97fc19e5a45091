import { loadTime, storeTime } from '../common/shared-time.js';
import { SETTLED } from '../store/guard.js';
import type { MasterSession } from './master-session.js';
import type { RosterLocation, RosterSettings } from './roster.js';

/** Lets the renewal thread check in and renew on a master where the main thread has recovered. */
export interface RenewalApproval {
  readonly location: RosterLocation;
  readonly identity: string;
  readonly joinedAt: string;
  /** In shared memory, by the indexes below. */
  readonly times: BigInt64Array;
}

/** From when locks may be renewed, or `Infinity` once the approval is revoked. */
export const RENEWS_FROM = 0;
/** When the membership lapses, by the main thread's check-ins. */
export const LAPSES_AT = 1;
/** When it lapses by the renewal thread's. */
export const KEPT_UNTIL = 2;

/** What the main thread sends to the renewal thread. */
export interface RenewalApprovals {
  readonly settings: RosterSettings;
  readonly list: readonly RenewalApproval[];
}

/** In the main thread: issues an approval for each session that has checked in, and revokes it when that changes. */
export class ApprovalIssuer {
  private readonly bySession = new Map<MasterSession, RenewalApproval & { readonly generation: number }>();

  constructor(
    private readonly settings: RosterSettings,
    private readonly publish: (approvals: RenewalApprovals) => void,
  ) {
    publish({ settings, list: [] });
  }

  /** Also extends each session's membership by the check-ins of the renewal thread. */
  update(sessions: readonly MasterSession[]): void {
    let changed = false;
    for (const [session, { generation, location, joinedAt, times }] of this.bySession) {
      if (session.joinedAt) session.lapsesAt = Math.max(session.lapsesAt, loadTime(times, KEPT_UNTIL));
      const isSame =
        generation === session.generation && location === session.location && joinedAt === session.joinedAt;
      if (isSame && sessions.includes(session)) continue;
      storeTime(times, RENEWS_FROM, Infinity);
      changed = this.bySession.delete(session);
    }
    for (const session of sessions.filter(({ checkedIn }) => checkedIn)) {
      const { location, joinedAt, generation } = session;
      const { identity, settledAt } = session.master!;
      if (!this.bySession.has(session)) {
        const times = new BigInt64Array(new SharedArrayBuffer(24));
        this.bySession.set(session, { location, identity, joinedAt: joinedAt!, generation, times });
        changed = true;
      }
      const { times } = this.bySession.get(session)!;
      storeTime(times, RENEWS_FROM, session.stage >= SETTLED ? 0 : settledAt);
      storeTime(times, LAPSES_AT, session.lapsesAt);
    }
    if (changed) this.publish({ settings: this.settings, list: [...this.bySession.values()] });
  }
}
