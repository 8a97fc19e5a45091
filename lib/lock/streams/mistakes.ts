import { types } from 'node:util';
import { currentFrame, findFrame } from '../context.js';
import type { CallOptions } from '../options.js';
import type { WorkLock } from '../work-lock.js';
import { LockUsageError, quote } from '../../common/errors.js';
import { isSpent, type LateResult } from './kinds.js';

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
export function isCovered(lock: WorkLock): boolean {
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
