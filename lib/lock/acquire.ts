import { LockBusyError, LockUnavailableError } from '../common/errors.js';
import type { Busy, Failed } from '../store/answers.js';
import { StoreError } from '../store/store-error.js';
import type { Hold } from '../watchdog/hold.js';
import { deadlineOf } from '../watchdog/lease.js';
import {
  Call,
  type IfBusy,
  KeyBusy,
  type LockContext,
  RETRY_DELAY,
  shuttingDown,
  START_OVER,
  type Steps,
  type Wait,
} from './call.js';
import { HeldLock, openStreams } from './held-lock.js';
import { closeEntries, HoldEntry, prolongAll } from './hold-entry.js';
import { KeyAttempt } from './key-attempt.js';
import { ListAttempt } from './list-attempt.js';
import type { Request } from './observer.js';
import { findWayIn, reenter, waitForCaller } from './reentry.js';
import { shownKey } from './spellings.js';

// These are generators, not async functions: each `yield` sleeps until `call.wake()`, and goes on synchronously
// inside that. So a grant becomes a hold inside Redis's reply, before anything else can run, and no promise is needed.

export interface Granted {
  readonly type: 'granted';
  readonly sentAt: number;
  readonly lease: number;
}

/** `ended`: trying again cannot help, and `error` is thrown. An `inconclusive` "busy" needs another attempt. */
export type Answer =
  | Granted
  | (Busy & { readonly inconclusive?: boolean })
  | Failed
  | { readonly type: 'ended'; readonly error: unknown };

/** How keys are asked for: one key, several in one script, or those of a ticket. `takeKeys` does the rest. */
export interface Attempt extends Wait {
  send(sentAt: number, reply: (answer: Answer) => void): void;
  /** Makes holds of the grant that came last. */
  accept(grant: Granted): Hold[];
  /** Releases whatever Redis may have in this owner's name. */
  giveBack(): void;
}

const STEP_OF_OVERTIME = 100;
const LEAST_OVERTIME = 1000;

/** Gets all keys of the request, or none. `ticket` supplies them in place of Redis's usual scripts. */
export function acquire(
  context: LockContext,
  request: Request,
  ifBusy: IfBusy,
  ticket?: (call: Call) => Attempt,
): Promise<HeldLock | null> {
  return new Promise((resolve, reject) => {
    const call = new Call(context, request, ifBusy, ticket === undefined);
    call.start(takeAllKeys(call, ticket, resolve, reject));
  });
}

function* takeAllKeys(
  call: Call,
  ticket: ((call: Call) => Attempt) | undefined,
  resolve: (lock: HeldLock | null) => void,
  reject: (error: unknown) => void,
): Steps<void> {
  const { context, entries, keys } = call;
  const { holds, observer, outages } = context;
  if (observer.watchesCalls) observer.on({ type: 'began', request: call.request });

  for (let round = 1; ; round++) {
    try {
      if (round === 1 && !call.cancelled) {
        call.throwIfTooMany();
        outages.admit(call);
      }
      if (entries.length > 0) yield* call.until<void>((done) => closeEntries(entries.splice(0), done));
      if (call.frame && !ticket) yield* waitForCaller(call);
      if (call.survivesBlocks && context.backgroundRenewer.startup) yield* waitForThread(call);

      let parts = 0;
      for (let busyKey: string | undefined; entries.length < keys.length; parts++) {
        const key = keys[entries.length]!;
        call.throwIfCancelled();
        const way = !ticket && findWayIn(call, key);
        if (way) {
          entries.push(yield* reenter(call, way));
          continue;
        }
        call.throwIfShutOut(key);
        // A list stops at its first busy key, which is then waited for alone.
        const list = ticket || call.oneByOne || key === busyKey ? undefined : ListAttempt.from(call);
        const taken = yield* takeKeys(call, ticket?.(call) ?? list ?? new KeyAttempt(call, key));
        for (const hold of taken) entries.push(new HoldEntry(hold, call.request.options));
        // Last, as losing a hold runs users' listeners.
        for (const hold of taken) holds.displaceBy(hold);
        busyKey = list?.busyKey;
        if (busyKey && list?.wasLast) throw new KeyBusy(busyKey);
      }
      if (parts > 1) yield* confirmAll(call, round);
      if (!call.overtaken) return resolve(toLock(call));
    } catch (error) {
      if (error !== START_OVER) return fail(call, error, resolve, reject);
    }
    call.startOver();
  }
}

/** Waits, attempts and checks, until Redis has granted at least one key or the call has to give up. */
function* takeKeys(call: Call, attempt: Attempt): Steps<Hold[]> {
  const { wheel, releaser, settings } = call.context;
  // One key is waited for in this process's queue, which says when to try.
  const waiter = attempt instanceof KeyAttempt ? attempt : undefined;
  let holds: Hold[] | undefined;
  let sent = false;
  let answer: Answer | undefined;
  let onAnswer = (): void => call.wake();

  /** When to try even if the queue has not said so. Undefined is now. */
  let tryAt = waiter ? call.deadline : undefined;
  /** When to stop waiting for the answer, if that is before `storeTimeout`. */
  let giveUpAt: number | undefined;
  call.wait = attempt;
  try {
    waiter?.join();
    for (;;) {
      // 1. Wait. At the deadline there is a last attempt, so that "busy" is fresh, unless Redis is known to be down.
      while (tryAt !== undefined && !waiter?.invited) {
        const outage = waiter?.queue.failure;
        if (wheel.now() < tryAt) yield call.wakeAt(tryAt);
        else if (outage && !outage.isShortPause) throw outage.toLockError(attempt.key);
        else break;
      }

      // 2. Attempt.
      const sentAt = wheel.now();
      sent = true;
      answer = tryAt = undefined;
      attempt.send(sentAt, (given) => ((answer = given), onAnswer()));
      while (!answer) {
        if (giveUpAt !== undefined && wheel.now() >= giveUpAt) throw new KeyBusy(attempt.key);
        yield giveUpAt === undefined ? undefined : call.wakeAt(giveUpAt);
      }
      const received = answer as Answer;

      // 3. Check.
      if (received.type === 'ended') throw received.error;
      if (received.type === 'busy') {
        if (sentAt >= call.deadline && !received.inconclusive) throw new KeyBusy(attempt.key);
        if (call.expired) {
          // It is from before the deadline, and may have lain unread while the event loop was blocked.
          giveUpAt = lastAnswerBy(call.deadline, settings.storeTimeout, wheel.now());
        } else {
          tryAt = call.deadline;
          waiter?.queue.onBusy(waiter, received.retryIn);
        }
        continue;
      }
      if (received.type === 'granted' && call.shouldRetryStaleGrant(received)) continue;
      const failure = received.type === 'failed' ? received.error : tooLate(received, wheel.now());
      if (!failure) return (holds = attempt.accept(received as Granted));

      call.throwIfFinal(failure, attempt.key);
      giveUpAt = undefined;
      // Past its deadline, a call still waits through a short pause of grants.
      const soon = wheel.now() + RETRY_DELAY;
      tryAt = call.expired ? soon : waiter ? call.deadline : Math.min(soon, call.deadline);
      waiter?.onFailure();
    }
  } finally {
    call.endWait();
    if (sent && !answer) {
      // A release must not overtake the attempt that is under way.
      releaser.expect(1);
      onAnswer = () => (releaser.expect(-1), attempt.giveBack());
    } else if (!holds) attempt.giveBack();
    waiter?.leave(holds !== undefined);
  }
}

function lastAnswerBy(deadline: number, storeTimeout: number, now: number): number {
  return (now < deadline + storeTimeout ? deadline : now) + storeTimeout;
}

function tooLate({ sentAt, lease }: Granted, now: number): StoreError | undefined {
  if (now < deadlineOf(sentAt, lease)) return undefined;
  return new StoreError(`the grant arrived only when its lease of ${lease} ms was over`, 'transient', true);
}

/** The work may block from its first line, so the thread for `maxBlockTime` must be ready before any key is taken. */
function* waitForThread(call: Call): Steps<void> {
  const { wheel, backgroundRenewer } = call.context;
  const startup = backgroundRenewer.startup!;
  const [key] = call.keys;
  call.throwIfCancelled();
  if (call.shutOut) return;
  // Even a call that will not wait gives the thread time to start. That is counted in steps, so that a block, in which
  // the thread cannot be heard, uses up only one.
  let overtime = Math.max(wheel.now() + startup.startTime - call.deadline, LEAST_OVERTIME);
  const wake = (): void => call.wake();
  startup.listeners.add(wake);
  try {
    startup.ensureStarted();
    for (let nextStep = call.deadline; backgroundRenewer.startup;) {
      const { fault } = startup;
      if (fault && (fault.fault !== 'transient' || call.expired)) throw fault.toLockError(key);
      if (wheel.now() >= nextStep)
        [overtime, nextStep] = [overtime - STEP_OF_OVERTIME, wheel.now() + STEP_OF_OVERTIME];
      if (overtime < 0)
        throw new StoreError(
          'the thread for maxBlockTime is taking too long to start',
          'transient',
          false,
        ).toLockError(key);
      yield call.wakeAt(nextStep);
    }
  } finally {
    startup.listeners.delete(wake);
    call.endWait();
  }
}

/** The leases of the first keys ran while the call waited for the others. */
function* confirmAll(call: Call, round: number): Steps<void> {
  const { entries, options } = call;
  const findLost = (): Hold | undefined => entries.find(({ hold }) => !hold.alive)?.hold;
  let failure: Error | undefined;
  if ((options.leaseTime !== undefined || options.holdAtLeast > 0) && !findLost())
    failure = yield* call.until((done) => prolongAll(entries, (hold) => hold.leaseFor(options), done));
  const lost = findLost();
  call.throwIfCancelled();
  if (!lost && failure) throw failure;
  if (!lost) return;
  if (round === 1 || !call.expired) throw START_OVER;
  if (lost.claim.owner !== call.owner) throw lost.lostError();
  const message =
    'it had ended before the last key of its list was taken; a list needs a lease that outlasts the taking';
  throw new LockUnavailableError(message, { key: lost.claim.key, cause: lost.lostError() });
}

function toLock(call: Call): HeldLock {
  const { context, request, entries, scopes } = call;
  const now = context.wheel.now();
  if (request.options.holdAtLeast > 0)
    for (const { hold } of entries) hold.keep(now + request.options.holdAtLeast);
  const reentered = call.owner === undefined;
  // A copy of the exact size: an array that was pushed to keeps room for seventeen.
  const lock = new HeldLock(context, request, entries.slice(), now, reentered, scopes);
  call.finish();
  scopes?.keep(entries, reentered);
  if (context.observer.watchesCalls) lock.announce(now - call.startedAt);
  return lock;
}

function fail(
  call: Call,
  cause: unknown,
  resolve: (lock: null) => void,
  reject: (error: unknown) => void,
): void {
  const { request, ifBusy, context } = call;
  const { observer } = context;
  const busy = cause instanceof KeyBusy && !call.hurried;
  const waitTime = context.wheel.now() - call.startedAt;
  const error =
    cause instanceof KeyBusy && (!busy || ifBusy === 'throw') ? busyError(call, cause, waitTime) : cause;
  call.finish();
  if (observer.watchesCalls)
    observer.on(
      busy
        ? { type: ifBusy === 'skip' ? 'skipped' : 'busy', request, waitTime }
        : { type: 'failed', request, error },
    );
  // A Redis that has just failed would keep the caller waiting for the releases too.
  if (error instanceof LockUnavailableError) reject(error);
  closeEntries(call.entries.splice(0), () => (busy && ifBusy !== 'throw' ? resolve(null) : reject(error)));
}

function busyError(call: Call, { key, by }: KeyBusy, waitTime: number): Error {
  if (call.hurried) return shuttingDown(key);
  const about = { key: shownKey(key, call.options) };
  if (by === 'waiters')
    return new LockBusyError(
      `busy, and its waiters in this process have reached maxWaiters: ${call.options.maxWaiters}`,
      about,
    );
  const holds = by === 'remainder' ? [] : call.context.holds.of(key);
  let hint = '';
  if (holds.some((hold) => openStreams.get(hold)))
    hint =
      '. A stream in this process holds it: read that to its end or destroy it, or state holdStream: false';
  else if (holds.length > 0)
    hint =
      '. The holder is in this process: if that is your own acquire(), re-enter it through lock.run(work)';
  return new LockBusyError(`still busy after ${Math.round(waitTime)} ms${hint}`, about);
}
