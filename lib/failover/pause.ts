import { real } from '../common/clock.js';
import { Pause, StoreError } from '../store/store-error.js';
import type { PauseReason } from './roster.js';

export interface PauseState {
  readonly state: PauseReason;
  /** The labels of the processes that have yet to check in. */
  readonly awaited: readonly string[];
  /** At the latest. */
  readonly until: number;
  /** It has only just begun, and may be over in a moment. */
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
export function pauseError(closed: PauseState, strict: boolean): StoreError {
  const { state, until, short } = closed;
  const left = Math.max(Math.ceil(until - real.now()), 0);
  const message = `safeFailover has paused grants for up to ${left} ms more: ${reasonFor(closed)}`;
  // The wait for members can end at any moment.
  const retryIn = Math.min(Math.max(short || state === 'members' ? 0 : left, SOONEST_RETRY), LATEST_RETRY);
  return new StoreError(message, 'transient', false, new Pause(message, retryIn, short), !short && !strict);
}
