import { real } from '../common/clock.js';
import { Pause, StoreError } from '../store/store-error.js';
import type { Closure } from './roster.js';

export interface Closed {
  readonly state: Closure;
  readonly awaited: number;
  /** At the latest. */
  readonly until: number;
}

const REASONS: Record<Closure, (awaited: number) => string> = {
  missing: () => 'Redis has no roster of holders, as it is used for the first time or has lost its data',
  unrelated: () => 'the master has changed in a way that leaves its roster of holders in doubt',
  young: () => 'the master has just started, and may have loaded old data',
  members: (awaited) =>
    `the master has changed, and ${awaited > 1 ? `${awaited} processes have` : 'one process has'} yet to take their locks again`,
};

const SOONEST_RETRY = 100;
const LATEST_RETRY = 500;

/** It is no outage, so nothing is bypassed for it. */
export function pauseError({ state, awaited, until }: Closed): StoreError {
  const left = Math.max(Math.ceil(until - real.now()), 0);
  const message = `safeFailover has paused grants for up to ${left} ms more: ${REASONS[state](awaited)}`;
  // The wait for members can end at any moment.
  const retryIn = Math.min(Math.max(state === 'members' ? 0 : left, SOONEST_RETRY), LATEST_RETRY);
  return new StoreError(message, 'transient', false, new Pause(message, retryIn));
}
