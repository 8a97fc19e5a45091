import type { Log } from '../common/logger.js';
import { pauseError } from './pause.js';
import type { Seat } from './seat.js';

/** Logs the start and the end of each master's pause or refusal, once. */
export class PauseLog {
  private readonly troubles = new WeakMap<Seat, 'pause' | 'refusal' | undefined>();

  constructor(private readonly log: Log) {}

  note(seat: Seat): void {
    const { fault, closed, checkedIn, place } = seat;
    const trouble = fault ? 'refusal' : closed && 'pause';
    if ((fault ? fault.fault === 'transient' : !checkedIn) || trouble === this.troubles.get(seat)) return;
    this.troubles.set(seat, trouble);
    const where = place.address && ` (${place.address})`;
    if (fault) this.log.error(fault.message + where);
    else if (closed) this.log.warn(pauseError(closed).message + where);
    else this.log.log(`safeFailover grants locks now${where}`);
  }
}
