import type { Log } from '../common/logger.js';
import { WITHOUT_PROTECTION } from './roster.js';
import type { Seat } from './seat.js';

/** Logs the start and the end of each master's long pause or refusal, and once that the protection cannot work. */
export class PauseLog {
  private readonly troubles = new WeakMap<Seat, 'pause' | 'refusal' | undefined>();
  private toldOfObstacle = false;

  constructor(private readonly log: Log) {}

  note(seat: Seat): void {
    const { fault, closed, checkedIn, place, obstacle } = seat;
    const where = place.address && ` (${place.address})`;
    if (obstacle) return this.noteObstacle(obstacle + where);
    const trouble = fault ? 'refusal' : closed && 'pause';
    if ((fault ? fault.fault === 'transient' : !checkedIn) || trouble === this.troubles.get(seat)) return;
    if (!fault && closed?.short) return;
    this.troubles.set(seat, trouble);
    if (fault) this.log.error(fault.message + where);
    else if (closed) this.log.warn(seat.pauseError!.message + where);
    else this.log.log(`safeFailover grants locks now${where}`);
  }

  private noteObstacle(obstacle: string): void {
    if (this.toldOfObstacle) return;
    this.toldOfObstacle = true;
    this.log.warn(`${obstacle}. ${WITHOUT_PROTECTION}`);
  }
}
