import type { Call } from '../calls/call.js';
import { HeldLock } from '../calls/held-lock.js';
import type { Level } from '../calls/level.js';
import type { CallOptions } from '../calls/options.js';

/** What stays held while the call waits: the first keys of its list, the locks around it, and its scope's. */
export function* levelsAround(call: Call, service: object): Iterable<Level> {
  yield* call.levels;
  for (let frame = call.frame; frame; frame = frame.outer) {
    const { lock } = frame;
    if (!(lock instanceof HeldLock) || !lock.open || lock.context !== service) continue;
    yield* lock.levels;
    if (!isDetachedWork(lock.request.options)) continue;
    // Only a scope that began inside that work waits for it.
    if (frame.scope?.keeper !== call.frame!.scope?.keeper) break;
    return;
  }
  if (call.enrolment) yield* call.enrolment.levels();
}

/** `reentrant: false` is for work that the locks around it do not wait for. */
export const isDetachedWork = ({ reentrant }: CallOptions): boolean => !reentrant;
