import { types } from 'node:util';
import { awaiting, type Lock } from '../lock.js';
import type { CallOptions } from '../options.js';
import { abortAsReleased, type WorkLock } from '../work-lock.js';
import { HeldIterator } from './held-iterator.js';
import { isSpent, lateResultOf } from './kinds.js';
import { isCovered, warnOfLate } from './mistakes.js';
import { holdNodeStream } from './node-stream.js';
import { type Held, StreamHold } from './stream-hold.js';
import { holdWebStream } from './web-stream.js';

/**
 * Passes the lock on to a result that is read later, which then calls `leave`. Undefined for any other result.
 * `generates`: the work is a generator function, so none of it has run yet.
 */
export function holdResult(
  result: unknown,
  lock: WorkLock,
  options: CallOptions,
  generates: () => boolean,
  leave = (): Promise<void> => lock.close(),
  baggage?: unknown,
): Held | undefined {
  const late = options.holdStream !== false && lateResultOf(result);
  if (!late) return undefined;
  const stated = options.holdStream || generates();
  if (!stated && (isSpent(late) || isCovered(lock))) return undefined;
  // The work may have released the lock itself.
  if (late.kind === 'other' || !(stated || late.ends) || !lock.open)
    return void warnOfLate(late, lock, options);

  const hold = new StreamHold(lock, options, leave, baggage);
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
    if (typeof result === 'object')
      held = holdResult(result, lock, options, () => types.isGeneratorFunction(work));
  } catch (error) {
    abortAsReleased(lock);
    throw error;
  } finally {
    if (!held) await lock.close();
  }
  lock.assertNotLost(result);
  return held ? (held.value as Awaited<T>) : result;
}
