// Imported, not global, so that a test's fake timers leave them alone.
import { performance } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';

const POLL_INTERVAL = 10;
const TIMED_OUT = Symbol('timed out');

/** Polls until the condition is truthy and returns its value. A throw counts as "not yet". */
export async function until(condition, { timeout = 10_000, what = String(condition) } = {}) {
  const deadline = performance.now() + timeout;
  const finished = new AbortController();
  // A condition that asks a paused server never settles.
  const expiry = sleep(timeout, TIMED_OUT, { signal: finished.signal }).catch(() => {});
  let lastError;
  try {
    do {
      try {
        const value = await Promise.race([condition(), expiry]);
        if (value === TIMED_OUT) break;
        if (value) return value;
        lastError = undefined;
      } catch (error) {
        lastError = error;
      }
      await sleep(POLL_INTERVAL);
    } while (performance.now() < deadline);
  } finally {
    finished.abort();
  }
  const reason = lastError ? ` (last error: ${lastError.message})` : '';
  throw new Error(`Timed out after ${timeout} ms waiting for: ${what}${reason}`, { cause: lastError });
}
