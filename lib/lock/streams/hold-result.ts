import { types } from 'node:util';
import { LockUsageError, quote } from '../../common/errors.js';
import { currentFrame, findFrame } from '../context.js';
import type { WorkLock } from '../lock.js';
import type { CallOptions } from '../options.js';
import { HeldIterator, holdWebStream } from './held-iterator.js';
import { isSpent, type LateResult, lateResultOf } from './kinds.js';
import { holdNodeStream } from './node-stream.js';
import { type Held, StreamHold } from './stream-hold.js';

/**
 * Passes the lock on to a result that is read later, which then calls `leave`. Undefined for any other result.
 * `generates`: the work is a generator function, so none of it has run yet.
 */
export function holdResult(
  result: unknown,
  lock: WorkLock,
  options: CallOptions,
  generates: boolean,
  leave?: () => Promise<void>,
  baggage?: unknown,
): Held | undefined {
  const late = options.holdStream !== false && lateResultOf(result);
  if (!late) return undefined;
  const stated = options.holdStream || generates;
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

/** Says whether `work` is a generator function, and refuses one that cannot be held. `who` begins the message. */
export function checkGenerator(work: unknown, options: CallOptions, who: string, key?: string): boolean {
  if (!types.isGeneratorFunction(work)) return false;
  const isAsync = types.isAsyncFunction(work);
  if (isAsync && options.holdStream !== false) return true;
  const remedy = isAsync ? 'Leave holdStream: false out' : 'Make it async';
  throw new LockUsageError(
    `${who} is a generator, whose body would run after the lock's release. ${remedy}`,
    {
      key,
    },
  );
}

/** Whether locks around the call have all of its keys. The outermost of those looks at what leaves it. */
function isCovered(lock: WorkLock): boolean {
  return lock.entries.every(({ hold }) =>
    findFrame(currentFrame(), (outer) => outer !== lock && outer.entryOf(hold.claim.key)?.hold === hold),
  );
}

/** For a result that is not held. `holdable` is false where `holdStream` would not help. */
export function warnOfLate(late: LateResult, lock: WorkLock, options: CallOptions, holdable = true): void {
  if (options.holdStream === false || isSpent(late) || isCovered(lock)) return;
  lock.context.callbacks.once.warn('late result', options.name, () => {
    const remedy =
      late.kind === 'other' || !holdable
        ? 'Finish with it inside the lock'
        : 'Pass holdStream: true to keep the lock until it ends';
    return (
      `Lock ${quote(options.name ?? lock.key)}: the work returned ${late.what}, which is used after the release. ` +
      `${remedy}, or state holdStream: false if it needs no lock.`
    );
  });
}
