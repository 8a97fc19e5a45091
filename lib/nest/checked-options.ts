import type { LockMode } from '../common/mode.js';

/** `Options`, but a call that surely names a semaphore and surely has no `permits` does not compile. */
export type CheckedOptions<Options, Mode extends LockMode, Permits> = Options &
  ([Mode, 'semaphore'] extends ['semaphore', Mode]
    ? [Permits] extends [never]
      ? SemaphoreNeedsPermits
      : [Permits] extends [unknown]
        ? unknown
        : // Never reached, but the compiler infers from it. `${Mode}` lets a caller's own type parameter through.
          { mode?: `${Mode}`; permits?: Permits }
    : unknown);

export interface SemaphoreNeedsPermits {
  permits: unknown;
}
