import { types } from 'node:util';
import { currentFrame, findFrame } from '../calls/context.js';
import type { CallOptions } from '../calls/options.js';
import type { WorkLock } from '../calls/work-lock.js';
import { LockUsageError, quote } from '../common/errors.js';
import { isSpent, lateResultOf } from './kinds.js';

/** Says whether `work` is a generator function, and refuses one that cannot be held. `who` begins the message. */
export function checkGenerator(work: unknown, options: CallOptions, who: string, key?: string): boolean {
  if (!types.isGeneratorFunction(work)) return false;
  const isAsync = types.isAsyncFunction(work);
  if (isAsync && options.holdStream) return true;
  const remedy = isAsync ? 'Pass holdStream: true' : 'Make it async, and pass holdStream: true';
  throw new LockUsageError(
    `${who} is a generator, whose body would run after the lock's release. ${remedy}`,
    {
      key,
    },
  );
}

/** For a result that is not held. `holdable` is false where `holdStream` would not help. */
export function warnIfLate(result: unknown, lock: WorkLock, options: CallOptions, holdable = true): void {
  if (options.holdStream === false) return;
  const late = lateResultOf(result);
  if (!late || isSpent(late)) return;
  // Inside a hold the result is still covered, and the outermost call looks at what leaves it.
  const isCovered = (key: string): unknown =>
    findFrame(
      currentFrame(),
      (outer) => outer !== lock && outer.context === lock.context && outer.keys.includes(key),
    );
  if (lock.keys.every(isCovered)) return;
  lock.context.foreign.once.warn('late result', options.name, () => {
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
