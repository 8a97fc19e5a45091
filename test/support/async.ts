import { randomUUID } from 'node:crypto';

export { setTimeout as sleep } from 'node:timers/promises';
export { until } from '../../tooling/redis/index.js';

/** A promise that the test settles. */
export function gate<T = void>() {
  let open!: (value: T) => void;
  const opened = new Promise<T>((resolve) => (open = resolve));
  return { open, opened };
}

/** Lets a test ask whether a promise has settled, and keeps an early rejection from counting as unhandled. */
export function track<T>(promise: Promise<T>) {
  const tracked = Object.assign(promise, { settled: false });
  const settle = () => void (tracked.settled = true);
  promise.then(settle, settle);
  return tracked;
}

/** The error that the promise rejects with. */
export function failure(promise: Promise<unknown>): Promise<any> {
  return promise.then(
    (value) => Promise.reject(new Error(`Expected a rejection, got ${String(value)}`)),
    (error) => error,
  );
}

export function aborted(signal: AbortSignal): Promise<any> {
  return new Promise((resolve) => {
    if (signal.aborted) resolve(signal.reason);
    else signal.addEventListener('abort', () => resolve(signal.reason));
  });
}

export function uniqueKey(label = 'key') {
  return `${label}:${randomUUID().slice(0, 8)}`;
}
