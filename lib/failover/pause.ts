import { real } from '../common/clock.js';
import type { Log } from '../common/logger.js';
import { Pause, StoreError } from '../store/store-error.js';
import type { MasterSession } from './master-session.js';
import { type PauseReason, WITHOUT_PROTECTION } from './roster.js';

/** Why a master grants no locks for now. */
export interface PauseState {
  readonly state: PauseReason;
  /** The labels of the processes that have yet to check in. */
  readonly awaited: readonly string[];
  /** When it ends at the latest. */
  readonly until: number;
  /** It may yet end within its first seconds, so every call waits through it. */
  readonly short: boolean;
}

const REASONS: Record<Exclude<PauseReason, 'members'>, string> = {
  missing: 'Redis has no roster of holders, as it is used for the first time or has lost its data',
  unrelated: 'the master has changed in a way that leaves its roster of holders in doubt',
  young: 'the master has just started, and may have loaded old data',
};

const MOST_NAMED = 5;
const SOONEST_RETRY = 50;
const LATEST_RETRY = 500;

function reasonFor({ state, awaited }: PauseState): string {
  const { length } = awaited;
  const names = awaited.slice(0, MOST_NAMED).join(', ') + (length > MOST_NAMED ? ' and others' : '');
  const who = length > 1 ? `${length} processes have` : 'one process has';
  const wait = length > 0 ? `, and ${who} yet to take their locks again: ${names}` : '';
  return (state === 'members' ? 'the master has changed' : REASONS[state]) + wait;
}

/** Only a long pause can be an outage, and under a strict policy none is. */
export function pauseError(pause: PauseState, strict: boolean): StoreError {
  const { state, until, short } = pause;
  const left = Math.max(Math.ceil(until - real.now()), 0);
  const message = `safeFailover has paused grants for up to ${left} ms more: ${reasonFor(pause)}`;
  // The wait for members can end at any moment.
  const retryIn = Math.min(Math.max(short || state === 'members' ? 0 : left, SOONEST_RETRY), LATEST_RETRY);
  return new StoreError(message, 'transient', false, new Pause(message, retryIn, short), !short && !strict);
}

/** Logs the start and the end of each master's long pause or refusal, and once that the protection cannot work. */
export class PauseLog {
  private readonly troubles = new WeakMap<MasterSession, 'pause' | 'refusal' | undefined>();
  private toldOfObstacle = false;

  constructor(private readonly log: Log) {}

  note(session: MasterSession): void {
    const { fault, pause, checkedIn, location, obstacle } = session;
    const where = location.address && ` (${location.address})`;
    if (obstacle) return this.noteObstacle(obstacle + where);
    const trouble = fault ? 'refusal' : pause && 'pause';
    if ((fault ? fault.fault === 'transient' : !checkedIn) || trouble === this.troubles.get(session)) return;
    if (!fault && pause?.short) return;
    this.troubles.set(session, trouble);
    if (fault) this.log.error(fault.message + where);
    else if (pause) this.log.warn(session.pauseError!.message + where);
    else this.log.log(`safeFailover grants locks now${where}`);
  }

  private noteObstacle(obstacle: string): void {
    if (this.toldOfObstacle) return;
    this.toldOfObstacle = true;
    this.log.warn(`${obstacle}. ${WITHOUT_PROTECTION}`);
  }
}
