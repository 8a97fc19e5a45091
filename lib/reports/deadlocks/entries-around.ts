import type { Call } from '../../lock/call.js';
import { awaitedFrom } from '../../lock/context.js';
import { HeldLock } from '../../lock/held-lock.js';
import type { HoldEntry } from '../../lock/hold-entry.js';
import type { CallOptions } from '../../lock/options.js';

/** What stays held while the call waits: the first keys of its list, and those of the locks and scopes that wait for it. */
export function* entriesAround(call: Call): Iterable<HoldEntry> {
  yield* call.entries;
  let from = awaitedFrom(call.frame);
  for (let frame = call.frame; frame && frame.id > from; frame = frame.outer) {
    const { lock } = frame;
    if (!(lock instanceof HeldLock) || !lock.open || lock.context !== call.context) continue;
    yield* lock.entries;
    if (isDetachedWork(lock.request.options)) from = frame.id;
  }
  if (call.scopes) yield* call.scopes.entries(from);
}

/** `reentrant: false` is for work that the locks around it do not wait for. */
export const isDetachedWork = ({ reentrant }: CallOptions): boolean => !reentrant;
