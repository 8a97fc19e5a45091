import type { HeldLock } from '../held-lock.js';
import { closeEntries } from '../hold-entry.js';
import { LockLostError, LockUsageError } from '../../common/errors.js';
import { type Duration, OptionReader } from '../../common/option-reader.js';
import type { Hold } from '../../watchdog/hold.js';
import type { KeptHolds } from '../scopes/kept-holds.js';
import { ScopeRun } from '../scopes/scope.js';
import type { OpenScope } from '../scopes/open-scope.js';
import type { ParkAnswer } from '../../store/answers.js';
import { StoreError } from '../../store/store-error.js';
import type { LockContext } from '../call.js';
import { ownerOf, writeTicket } from './ticket.js';

/** Ends the lock, and leaves its keys to a new ticket. */
export async function detach(context: LockContext, lock: HeldLock, duration: Duration): Promise<string> {
  const { key } = lock;
  const { keys, options } = lock.request;
  const read = new OptionReader({ duration }, ['duration'], { key });
  const wanted = read.duration('duration', { min: 1 }) ?? read.fail('detach needs a duration');
  lock.assertHeld();
  const holds = keys.map((each) => lock.entryOf(each)!.hold);
  const scopes = ScopeRun.current()?.scopes ?? [];
  const kept = scopes.map((scope) => scope.keptBy(context));
  const obstacle = obstacleTo(lock, holds, scopes, kept);
  if (obstacle) throw new LockUsageError(`it cannot be detached ${obstacle}`, { key });

  const time = context.wheel.now();
  const limit = Math.min(...holds.map((hold) => hold.limit));
  const keepUntil = Math.max(...holds.map((hold) => hold.keepUntil ?? -Infinity));
  const until = Math.min(Math.max(time + wanted, keepUntil), limit);
  const ticket = writeTicket({
    keys,
    spellings: [...(options.spellings?.keys() ?? [])],
    kind: holds[0]!.claim,
    fenced: holds.some((hold) => hold.token !== undefined),
    limitAfter: limit < Infinity ? Math.floor(limit - until) : undefined,
    keepBefore: keepUntil > time ? Math.max(Math.floor(until - keepUntil), 0) : undefined,
  });
  const owner = ownerOf(ticket);

  const parked = holds.map((hold) => parkAtEnd(context, hold, owner, until));
  lock.detached = true;
  // The ticket keeps the keys in the transactions' place.
  closeEntries(
    kept.flatMap((each) => each.giveUp(holds)),
    () => {},
  );
  await lock.close();
  try {
    lock.assertNotLost();
    for (const [at, answer] of (await Promise.all(parked)).entries()) {
      if (answer.type === 'failed') throw answer.error.toLockError(keys[at]);
      if (answer.type === 'not-held') throw new LockLostError('expired', { key: keys[at] });
    }
    return ticket;
  } catch (error) {
    for (const hold of holds) {
      const giveUpAt = Math.max(hold.expiresAt, until) + hold.watchdogTimeout;
      context.releaser.releaseEither(hold.claim, owner, hold.keepUntil, giveUpAt);
    }
    throw error;
  }
}

/** Whoever else relies on the hold would go on beside the ticket's bearer. */
function obstacleTo(
  lock: HeldLock,
  holds: Hold[],
  scopes: OpenScope[],
  kept: KeptHolds[],
): string | undefined {
  const { keeper } = lock;
  if ((keeper && !scopes.includes(keeper)) || scopes.some(({ isTransaction }) => !isTransaction))
    return 'in a scope, which keeps it until its end';
  const keptEntries = (hold: Hold): number =>
    kept.reduce((sum, { byHold }) => sum + (byHold.get(hold)?.entries.length ?? 0), 0);
  const shared = (hold: Hold): boolean => hold.depth - keptEntries(hold) > 1;
  const reentered = (hold: Hold): boolean => lock.reentered || hold.claim.owner !== lock.owner;
  // The call that took it may have ended: an earlier one of a transaction, or a caller that did not wait.
  const own = (hold: Hold): boolean => !shared(hold) && hold.claim.mode === lock.request.options.mode;
  if (holds.some((hold) => reentered(hold) && !own(hold)))
    return 'by a nested call; detach the outermost lock';
  if (holds.some(shared)) return 'while a nested call is open';
  return lock.streaming ? 'while a stream holds it' : undefined;
}

/** Has the hold go to `owner` where it would be released. */
function parkAtEnd(context: LockContext, hold: Hold, owner: string, until: number): Promise<ParkAnswer> {
  const { store, wheel, holds, settings } = context;
  return new Promise((resolve) => {
    const send = (done: () => void): void =>
      store.park(hold.claim, owner, Math.max(Math.ceil(until - wheel.now()), 1), (answer) => {
        if (wasRemoved(answer, hold, until, wheel.now())) hold.lose('removed');
        done();
        if (answer.type === 'held')
          holds.onSeenBusy(hold.claim.key, Math.min(answer.left, settings.watchdogTimeout));
        resolve(answer);
      });
    hold.exit = {
      send,
      cancel: (why) => resolve({ type: 'failed', error: new StoreError(why, 'transient', false) }),
    };
  });
}

function wasRemoved(answer: ParkAnswer, { expiresAt }: Hold, until: number, time: number): boolean {
  if (answer.type === 'failed') return answer.error.fault === 'misuse';
  // After an earlier run, it may be the ticket that has expired.
  return answer.type === 'not-held' && time < (answer.repeated ? Math.min(expiresAt, until) : expiresAt);
}
