import { types } from 'node:util';
import { quote } from '../common/errors.js';
import type { WarnOnce } from '../common/warn-once.js';
import type { Frame } from './context.js';
import type { HoldEntry } from './hold-entry.js';
import type { Request } from './observer.js';

// Finds calls that were awaited, but not by the code that holds the lock, as in an async function that nobody awaits.

const TOPIC = 'ran beside its caller';

/** The frame of the work whose hold these entries share, if it matters whether that work waits for them. */
export function parentOf({ options }: Request, entries: readonly HoldEntry[], own: Frame): Frame | undefined {
  if (options.reentrantStated) return undefined;
  for (let frame = own.outer; frame; frame = frame.outer) {
    const { lock } = frame;
    if (!lock?.open || lock === own.lock) continue;
    if (entries.some(({ hold }) => hold.writable && lock.entryOf(hold.claim.key)?.hold === hold))
      return frame;
  }
  return undefined;
}

/** The call's work has ended. It began while that of the frame ran. */
export function warnIfOutlived({ keys, options }: Request, { lock, work }: Frame, once: WarnOnce): void {
  if (lock!.open || !types.isPromise(work)) return;
  const message = (): string =>
    `Lock ${quote(options.name ?? keys[0])} was re-entered by ${options.method ?? 'a call'}, which outlived its ` +
    'caller, so the two ran side by side and may have overwritten each other. Await the function that makes that ' +
    'call. Or give the call reentrant: false to make it wait for the release, or reentrant: true if this is meant.';
  // Work that fails may well have been waiting, as in a `Promise.all` of which another part failed.
  work.then(
    () => once.warn(TOPIC, options.method ?? options.name, message),
    () => {},
  );
}
