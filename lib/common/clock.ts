/** Milliseconds on the monotonic clock. The global is read on each call, so that fake timers can replace it. */
export function now(): number {
  return performance.now();
}
