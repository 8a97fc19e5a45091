import type { Worker } from 'node:worker_threads';
import type { LockService } from '../../lib/index.js';

/** Long enough for a busy machine to get a renewal through. */
export const LEASE = 900;
export const PAST_THE_LEASE = LEASE + 300;
export const COVERED = { watchdogTimeout: LEASE, maxBlockTime: '1m' };

/** Stops the event loop. */
export function block(time: number) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, time);
}

export function workerOf(locks: LockService): Worker | undefined {
  return (locks.engine.backgroundRenewer as any).worker;
}
