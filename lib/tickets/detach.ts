import { currentFrame } from '../calls/context.js';
import type { HeldLock } from '../calls/held-lock.js';
import { LockLostError, LockUsageError } from '../common/errors.js';
import { type Duration, OptionReader } from '../common/option-reader.js';
import type { Hold } from '../holding/hold.js';
import type { ParkAnswer } from '../store/answers.js';
import type { TicketContext } from './context.js';
import { discard } from './discard.js';
import { ownerOf, writeTicket } from './ticket.js';

/** Ends the lock, and leaves its keys to a new ticket. */
export async function detach(context: TicketContext, lock: HeldLock, duration: Duration): Promise<string> {
  const { key, keys } = lock;
  const read = new OptionReader({ duration }, ['duration'], { key });
  const wanted = read.duration('duration', { min: 1 }) ?? read.fail('detach needs a duration');
  lock.assertHeld();
  const holds = keys.map((each) => lock.levelOf(each)!.hold);
  const obstacle = obstacleTo(lock, holds);
  if (obstacle) throw new LockUsageError(`it cannot be detached ${obstacle}`, { key });

  const time = context.wheel.now();
  const limit = Math.min(...holds.map((hold) => hold.limit));
  const keepUntil = Math.max(...holds.map((hold) => hold.keepUntil ?? -Infinity));
  const until = Math.min(Math.max(time + wanted, keepUntil), limit);
  const ticket = writeTicket({
    keys,
    kind: holds[0]!.claim,
    fenced: holds.some((hold) => hold.token !== undefined),
    limitAfter: limit < Infinity ? Math.floor(limit - until) : undefined,
    keepBefore: keepUntil > time ? Math.max(Math.floor(until - keepUntil), 0) : undefined,
  });
  const owner = ownerOf(ticket);

  const parked = holds.map((hold) => parkAtEnd(context, hold, owner, until));
  lock.detached = true;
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
      discard(context, hold.claim, owner, hold.keepUntil, giveUpAt);
    }
    throw error;
  }
}

/** Whoever else relies on the hold would go on beside the ticket's bearer. */
function obstacleTo(lock: HeldLock, holds: Hold[]): string | undefined {
  if (lock.keeper?.open || currentFrame()?.scope?.active) return 'in a scope, which keeps it until its end';
  if (lock.reentered || holds.some(({ claim }) => claim.owner !== lock.owner))
    return 'by a nested call; detach the outermost lock';
  if (holds.some(({ depth }) => depth > 1)) return 'while a nested call is open';
  return lock.streaming ? 'while a stream holds it' : undefined;
}

/** Has the hold go to `owner` where it would be released. */
function parkAtEnd(context: TicketContext, hold: Hold, owner: string, until: number): Promise<ParkAnswer> {
  const { store, wheel, holds, settings } = context;
  return new Promise((resolve) => {
    hold.exit = (done) =>
      store.park(hold.claim, owner, Math.max(Math.ceil(until - wheel.now()), 1), (answer) => {
        if (wasRemoved(answer, hold, until, wheel.now())) hold.lose('removed');
        done();
        if (answer.type === 'held')
          holds.onSeenBusy(hold.claim.key, Math.min(answer.left, settings.watchdogTimeout));
        resolve(answer);
      });
  });
}

function wasRemoved(answer: ParkAnswer, { expiresAt }: Hold, until: number, time: number): boolean {
  if (answer.type === 'failed') return answer.error.fault === 'misuse';
  // After an earlier run, it may be the ticket that has expired.
  return answer.type === 'not-held' && time < (answer.repeated ? Math.min(expiresAt, until) : expiresAt);
}
