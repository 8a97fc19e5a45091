import type { Log } from '../common/logger.js';
import { WITHOUT_PROTECTION } from './roster.js';
import type { MasterSession } from './master-session.js';

/** Logs the start and the end of each master's long pause or refusal, and once that the protection cannot work. */
export class PauseLog {
  private readonly troubles = new WeakMap<MasterSession, 'pause' | 'refusal' | undefined>();
  private toldOfObstacle = false;

  constructor(private readonly log: Log) {}

  note(session: MasterSession): void {
    const { fault, closed, checkedIn, location, obstacle } = session;
    const where = location.address && ` (${location.address})`;
    if (obstacle) return this.noteObstacle(obstacle + where);
    const trouble = fault ? 'refusal' : closed && 'pause';
    if ((fault ? fault.fault === 'transient' : !checkedIn) || trouble === this.troubles.get(session)) return;
    if (!fault && closed?.short) return;
    this.troubles.set(session, trouble);
    if (fault) this.log.error(fault.message + where);
    else if (closed) this.log.warn(session.pauseError!.message + where);
    else this.log.log(`safeFailover grants locks now${where}`);
  }

  private noteObstacle(obstacle: string): void {
    if (this.toldOfObstacle) return;
    this.toldOfObstacle = true;
    this.log.warn(`${obstacle}. ${WITHOUT_PROTECTION}`);
  }
}
