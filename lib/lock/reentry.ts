import { types } from 'node:util';
import { LockBusyError, LockUsageError, quote } from '../common/errors.js';
import { isStrict, RULES, weightOf } from '../common/mode.js';
import type { WarnOnce } from '../common/logger.js';
import type { StoreError } from '../store/store-error.js';
import type { Hold } from '../watchdog/hold.js';
import type { Branch } from './branch.js';
import { type Call, KeyBusy, RETRY_DELAY, type Steps } from './call.js';
import { findFrameOf, type Frame } from './context.js';
import { closeEntries, type Deferred, HoldEntry, type Nested, type Turn } from './hold-entry.js';
import type { Request } from './observer.js';
import type { CallOptions } from './options.js';

/** How a call re-enters a key. */
export interface WayIn {
  readonly entry: HoldEntry;
  /** The id of the frame or scope that has the entry. */
  readonly since: number;
  /** `transaction`: only transactions keep the key. `caller`: it was kept for this call when its caller ended. */
  readonly keptBy?: 'transaction' | 'caller';
}

const NEVER_BEGAN =
  'it was started inside a lock or transaction that has this key, was not awaited, and that did not end in time. ' +
  'If its caller waits for it, await it. Or state reentrant: true, to run it beside its caller';

/** Through a lock around the call, or through its transaction or scope. */
export function findWayIn(call: Call, key: string): WayIn | undefined {
  const { context, scopes, options } = call;
  if (!call.frame) return undefined;
  const kept = call.keptForIt?.find(({ hold }) => hold.claim.key === key);
  if (kept) return { entry: kept, since: Infinity, keptBy: 'caller' };
  const frame = options.reentrant && findFrameOf(key, call.frame, (lock) => lock.context === context);
  const around = frame ? { entry: frame.lock!.entryOf(key)!, since: frame.id } : undefined;
  return scopes ? scopes.findWayIn(key, around) : around;
}

/** Enters a hold that the call's caller has: waits for its turn among the other nested calls, then tells Redis. */
export function* reenter(call: Call, { entry: through, keptBy }: WayIn): Steps<HoldEntry> {
  const { hold } = through;
  const { key } = hold.claim;
  const { wheel } = call.context;
  const { options } = call.request;
  if (!hold.alive) throw hold.lostError();
  const conflict = conflictOf(hold, options);
  if (conflict) throw new LockUsageError(conflict, { key });

  let entry: HoldEntry | undefined;
  let entered = false;
  const wait = {
    key,
    queued: false,
    isBehind: (other: HoldEntry) => other.hold === hold && other.isWithin(through),
  };
  const setQueued = (queued: boolean): void => {
    if (wait.queued === queued) return;
    wait.queued = queued;
    through.turn.queue[queued ? 'add' : 'remove'](nested);
    if (RULES[options.mode].writes) hold.countQueuedWrite(queued ? 1 : -1);
  };
  // The entry is made at once, so that the hold outlasts the call that passes the turn on.
  const begin = (turn: Turn | undefined): void => {
    // A hold counts `maxHoldTime` from its grant. For a call that finds the key only kept, it counts from now.
    const age = keptBy ? wheel.now() - hold.grantedAt : 0;
    entry = new HoldEntry(hold, age ? { ...options, maxHoldTime: options.maxHoldTime + age } : options, turn);
    setQueued(false);
    // Later, as it may fail at once on what `holdAtLeast` has left and pass the turn on, as may thousands after it.
    if (keptBy === 'transaction') queueMicrotask(() => call.wake());
    // A loss wakes each queued call by itself.
    else if (!hold.loss) call.wake();
  };
  const nested: Nested = { begin, previous: undefined, next: undefined };
  const onLoss = (): void => {
    call.stop(hold.lostError());
    call.proceed();
  };

  call.wait = wait;
  hold.listen(onLoss);
  try {
    // While the hold is writable any read may nest a write, so until then reads take turns too.
    const turn = hold.writable ? through.turn.take() : undefined;
    if (turn || !hold.writable) begin(turn);
    while (!entry) {
      if (call.expired) throw new KeyBusy(key);
      setQueued(true);
      yield call.wakeAt(call.deadline);
    }

    // Nobody re-enters what `holdAtLeast` has left.
    while (keptBy === 'transaction' && (hold.keepUntil ?? -Infinity) > wheel.now()) {
      if (call.expired) throw new KeyBusy(key, 'remainder');
      yield call.wakeAt(Math.min(hold.keepUntil!, call.deadline));
    }

    for (;;) {
      let error = yield* call.until<StoreError | undefined>((done) =>
        hold.prolong(hold.leaseFor(options), 'call', done),
      );
      if (!error && call.fencing && !hold.token) error = yield* call.until((done) => hold.fence(done));
      if (!error) break;
      call.throwIfFinal(error, key);
      const retryAt = call.expired
        ? wheel.now() + RETRY_DELAY
        : Math.min(wheel.now() + RETRY_DELAY, call.deadline);
      while (wheel.now() < retryAt) yield call.wakeAt(retryAt);
    }
    entered = true;
    return entry;
  } finally {
    call.endWait();
    hold.stopListening(onLoss);
    setQueued(false);
    if (!entered) entry?.close(() => {});
  }
}

/** A call that nobody awaits must not run beside the holder. It waits until that has ended, or until it is awaited. */
export function* waitForCaller(call: Call): Steps<void> {
  const { options, context } = call;
  if (options.reentrantStated && options.reentrant) return;
  for (let branch; (branch = call.frame!.branch?.nearestUnawaited());) {
    const { id } = branch;
    const around = call.keys.flatMap((key) => {
      const way = findWayIn(call, key);
      if (!way || way.since > id) return [];
      // Reads may run beside each other.
      return way.entry.hold.writable || conflictOf(way.entry.hold, options) ? [way.entry] : [];
    });
    if (around.length === 0) return;
    call.throwIfCancelled();
    // Its own `waitTime` is for a busy key, and may be 0.
    call.restartDeadline(Math.max(call.waitTime, context.settings.waitTime));
    yield* waitForEnd(call, branch, around);
    call.restartDeadline(call.waitTime);
  }
}

function* waitForEnd(call: Call, branch: Branch, around: readonly HoldEntry[]): Steps<void> {
  const { options } = call;
  const { key } = around[0]!.hold.claim;
  const open = new Map<HoldEntry, Deferred>();
  const kept: HoldEntry[] = [];
  const wake = (): void => call.wake();
  for (const entry of around) {
    const { hold } = entry;
    const onEnded: Deferred = (turn) => {
      // Otherwise the call competes as a new owner: none of its work has relied on this hold.
      const usable = !hold.loss && !hold.exit && hold.terms.maxHoldTime === Infinity;
      const keeps = usable && !call.mustUnwind && !conflictOf(hold, options);
      if (keeps) kept.push(new HoldEntry(hold, { ...options, maxHoldTime: Infinity }, turn));
      open.delete(entry);
      // Later, when the caller has closed its other keys too.
      queueMicrotask(wake);
      return keeps;
    };
    open.set(entry, onEnded);
    entry.turn.defer(onEnded);
  }

  call.wait = {
    key,
    queued: true,
    unawaited: true,
    isBehind: (other) => around.some(({ hold }) => hold === other.hold),
  };
  branch.listen(wake);
  try {
    while (open.size > 0 && !branch.awaited) {
      // The code that still has its other keys may need these again.
      closeEntries(kept.splice(0), () => {});
      yield call.wakeAt(call.deadline);
      if (open.size > 0 && !branch.awaited && call.expired) throw new LockBusyError(NEVER_BEGAN, { key });
    }
    if (open.size === 0) call.keptForIt = [...(call.keptForIt ?? []), ...kept.splice(0)];
  } finally {
    call.endWait();
    branch.stopListening(wake);
    for (const [entry, onEnded] of open) entry.turn.cancel(onEnded);
    closeEntries(kept, () => {});
  }
}

/** Why the call cannot be nested in the hold, if so. */
function conflictOf(hold: Hold, options: CallOptions): string | undefined {
  const { mode, permits } = options;
  const held = hold.claim;
  if (RULES[held.mode].counted !== RULES[mode].counted) {
    return `a call in mode '${mode}' cannot be nested in a hold in mode '${held.mode}'`;
  }
  if (held.permits !== permits && (isStrict(held) || isStrict(options)))
    return `permits is ${permits} here, but ${held.permits} in the hold around it`;
  if (isStrict(options) && !isStrict(held))
    return 'the hold around it has strictPermits: false, so this call needs that too';
  if (weightOf(options) > weightOf(held))
    return `weight is ${weightOf(options)} here, but only ${weightOf(held)} in the hold around it; take the most first`;
  if (RULES[mode].writes && !hold.writable) {
    return `a read cannot be upgraded to '${mode}', as it would wait for itself; take the write lock first`;
  }
  return undefined;
}

// Finds calls that were awaited, but not by the code that holds the lock, as in an async function that nobody awaits.

const TOPIC = 'ran beside its caller';

/** The frame of the work whose hold these entries share, if it matters whether that work waits for them. */
export function parentOf({ options }: Request, entries: readonly HoldEntry[], own: Frame): Frame | undefined {
  if (options.reentrantStated) return undefined;
  let parent: Frame | undefined;
  for (const { hold } of entries) {
    if (!hold.writable) continue;
    const { key } = hold.claim;
    const frame = findFrameOf(
      key,
      own.outer,
      (lock) => lock !== own.lock && lock.entryOf(key)!.hold === hold,
    );
    if (frame && frame.id > (parent?.id ?? 0)) parent = frame;
  }
  return parent;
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
