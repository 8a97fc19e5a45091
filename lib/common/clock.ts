import { performance as realPerformance } from 'node:perf_hooks';
import * as timers from 'node:timers';
import { runInNewContext } from 'node:vm';
import { ElapsedTime } from './elapsed-time.js';

export interface Clock {
  /** Milliseconds on a clock that never goes back. */
  now(): number;
  setTimeout(action: () => void, time: number): NodeJS.Timeout;
  clearTimeout(timeout: NodeJS.Timeout | undefined): void;
}

/** The `Date` is a new context's, as fake timers may have replaced the global one before this file was loaded. */
export const elapsed = new ElapsedTime(
  realPerformance.now.bind(realPerformance),
  runInNewContext('Date.now') as () => number,
);

/** Redis lives in real time, so a test's fake timers must not reach what deals with it. */
export const real = { ...timers, now: (): number => elapsed.now() };

/** Reads the globals on each call, so that fake timers replace it. For the store in memory. */
export const fakeable: Clock = {
  now: () => performance.now(),
  setTimeout: (action, time) => setTimeout(action, time),
  clearTimeout: (timeout) => clearTimeout(timeout),
};
