import { abortAsReleased, awaiting, type Lock, type WorkLock } from './lock.js';
import type { Held } from './streams/stream-hold.js';

export interface RunOptions<T> {
  /** For the frames under the work. */
  readonly baggage?: unknown;
  /** In place of closing the lock, where others share it. Never rejects. */
  readonly leave?: (failed: boolean) => Promise<void>;
  /** Passes the lock on to a result that is read later, if it is one. */
  readonly holdResult?: (result: Awaited<T>, lock: WorkLock) => Held | undefined;
}

/** Runs `work` under the lock, releases, and checks for a loss. An error of the work wins over a loss. */
export function runLocked<T>(
  grant: WorkLock | Promise<WorkLock>,
  work: (lock: Lock) => T,
  { baggage, leave, holdResult }: RunOptions<T>,
): Promise<Awaited<T>> {
  // Apart, so that the options object dies young. V8 makes a literal that lasts in the old generation, where it keeps its call alive.
  return run(grant, work, baggage, leave, holdResult);
}

async function run<T>(
  grant: WorkLock | Promise<WorkLock>,
  work: (lock: Lock) => T,
  baggage: unknown,
  leave: RunOptions<T>['leave'],
  holdResult: RunOptions<T>['holdResult'],
): Promise<Awaited<T>> {
  const lock = 'then' in grant ? await grant : grant;
  let result: Awaited<T>;
  let held: Held | undefined;
  let failed = true;
  try {
    result = await lock.enter(awaiting(work), baggage);
    held = holdResult?.(result, lock);
    failed = false;
  } finally {
    // A branch of the work may still be running.
    if (failed && !leave) abortAsReleased(lock);
    if (!held) await (leave ? leave(failed) : lock.close());
  }
  lock.assertNotLost(result);
  return held ? (held.value as Awaited<T>) : result;
}
