import * as timers from 'node:timers/promises';
import { real } from '../../common/clock.js';

// Read once, as a test's fake timers may replace it later.
const sleep = timers.setTimeout;
// Node fires a longer timer at once.
const LONGEST = 2 ** 31 - 1;
// A timer that is later than this shows that the process has stood still.
const STANDSTILL = 100;
const TIME_TO_CATCH_UP = 500;

/** A timer that keeps no process alive. */
export function after(time: number, action: () => void): NodeJS.Timeout {
  return real.setTimeout(action, Math.min(time, LONGEST)).unref();
}

/** A sleep that keeps no process alive. */
export function pause(time: number): Promise<void> {
  return sleep(time, undefined, { ref: false });
}

/** What a wait of `time` gets on top if its end finds the process standing still, which also holds up what was to be sent. */
export function timeToCatchUp(due: number, time: number): number {
  return real.now() - due > STANDSTILL ? Math.min(time, TIME_TO_CATCH_UP) : 0;
}

/** Calls `onLate` unless the promise settles in time, and passes the promise on. */
export function unlessWithin<T>(time: number, promise: Promise<T>, onLate: () => void): Promise<T> {
  let settled = false;
  const due = real.now() + time;
  // The reply may be in the socket, unread.
  const giveUp = (): void => void real.setImmediate(() => settled || onLate());
  let timer = after(time, () => {
    const more = timeToCatchUp(due, time);
    if (more > 0) timer = after(more, giveUp);
    else giveUp();
  });
  return promise.finally(() => {
    settled = true;
    real.clearTimeout(timer);
  });
}

/** Rejects with `lateError()` unless the promise settles in time. */
export function within<T>(time: number, promise: Promise<T>, lateError: () => Error): Promise<T> {
  return new Promise((resolve, reject) => {
    unlessWithin(time, promise, () => reject(lateError())).then(resolve, reject);
  });
}
