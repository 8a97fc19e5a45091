import { real } from './clock.js';

// Atomics know only integers, so a time travels as its bits.
const number = new Float64Array(1);
const bits = new BigInt64Array(number.buffer);

export function storeTime(times: BigInt64Array, at: number, time: number): void {
  number[0] = time;
  Atomics.store(times, at, bits[0]!);
}

export function loadTime(times: BigInt64Array, at: number): number {
  bits[0] = Atomics.load(times, at);
  return number[0]!;
}

const TRIES = 5;

/** The process's uptime when this thread's clock read 0. All threads share the uptime, and no fake timer replaces it. */
export function clockOrigin(): number {
  // The thread may be put aside between the two readings, which only ever makes the difference smaller.
  return Math.max(...Array.from({ length: TRIES }, () => process.uptime() * 1000 - real.now()));
}
