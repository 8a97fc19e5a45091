import { awaiting, type Lock } from '../calls/lock.js';
import type { CallOptions } from '../calls/options.js';
import type { WorkLock } from '../calls/work-lock.js';
import { HeldIterator } from './held-iterator.js';
import { lateResultOf } from './kinds.js';
import { warnIfLate } from './mistakes.js';
import { holdNodeStream } from './node-stream.js';
import { type Held, StreamHold } from './stream-hold.js';
import { holdWebStream } from './web-stream.js';

/** Passes the lock on to a result that is read later, which then calls `leave`. Undefined for any other result. */
export function holdResult(
  result: unknown,
  lock: WorkLock,
  leave = (): Promise<void> => lock.close(),
  baggage?: unknown,
): Held | undefined {
  const late = lateResultOf(result);
  // The work may have released the lock itself.
  if (!late || late.kind === 'other' || !lock.open) return undefined;
  const hold = new StreamHold(lock, leave, baggage);
  if (late.kind === 'node') return { value: result, cancel: holdNodeStream(late.stream, hold) };
  if (late.kind === 'web') return holdWebStream(late.stream, hold);
  const iterator = new HeldIterator(
    hold.inside(() => late.iterable[Symbol.asyncIterator]()),
    hold,
  );
  return { value: iterator, cancel: () => iterator.cancel() };
}

/** Runs `work` once the lock is granted, and releases unless the result takes it over. An error of the work wins over a loss. */
export async function runLocked<T>(
  grant: Promise<WorkLock>,
  work: (lock: Lock) => T,
  options: CallOptions,
): Promise<Awaited<T>> {
  const lock = await grant;
  let result: Awaited<T>;
  let held: Held | undefined;
  try {
    result = await lock.enter(awaiting(work));
    if (options.holdStream) held = holdResult(result, lock);
  } finally {
    if (!held) await lock.close();
  }
  lock.assertNotLost(result);
  if (held) return held.value as Awaited<T>;
  warnIfLate(result, lock, options);
  return result;
}
