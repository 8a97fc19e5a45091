import { Pause, StoreError } from '../store/store-error.js';
import type { Closure, RosterView } from './roster.js';

const REASONS: Record<Closure, (awaited: number) => string> = {
  missing: () => 'Redis has no roster of holders, as it is used for the first time or has lost its data',
  unrelated: () => 'the master has changed in a way that leaves its roster of holders in doubt',
  young: () => 'the master has just started, and may have loaded old data',
  members: (awaited) =>
    `the master has changed, and ${awaited === 1 ? 'one process has' : `${awaited} processes have`} yet to take their locks again`,
};

/** Why no lock is granted, `age` ms after the roster said so. It is no outage, so nothing is bypassed for it. */
export function pauseError({ state, awaited, opensIn }: RosterView, age: number): StoreError {
  const left = Math.max(Math.ceil(opensIn - age), 0);
  const message = `safeFailover has paused grants for up to ${left} ms more: ${REASONS[state as Closure](awaited)}`;
  return new StoreError(message, 'transient', false, new Pause(message));
}
