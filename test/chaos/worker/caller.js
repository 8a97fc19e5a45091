import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { LockBusyError, LockLostError, LockUnavailableError } from 'nestjs-distributed-lock';
import { now } from '../clock.js';
import { LEASE } from '../settings.js';

const CANCELLED = new Error('cancelled');
const PROBE_WAIT = 40_000;
const CHECK_INTERVAL = 5;
// Many lasting holds are open at once, and they are judged by the second.
const LASTING_CHECK_INTERVAL = 25;

/** Carries out drawn calls through the public API, and notes in the journal what it is told. */
export class Caller {
  /** If set, the next holder of a fencing token awaits it between its last check and its write. */
  beforeWrite;
  /** Gets a letter with each ticket. */
  onTicket;
  /** Once set, work ends early. */
  hurried = false;
  #locks;
  #journal;
  #plant;
  #calls = 0;
  #detached = new Set();

  constructor(locks, journal, plant) {
    this.#locks = locks;
    this.#journal = journal;
    this.#plant = plant;
  }

  /** Resolves to whether the call went well. `turn` names the call that it is nested in. */
  async call(call, { kind, turn }) {
    const { key, cancelAfter, byHand, letter } = call;
    const options =
      cancelAfter === undefined ? call.options : { ...call.options, signal: cancelIn(cancelAfter) };
    const askedAt = now();
    let entry, heldToTheEnd;
    const work = async (lock) => {
      this.#plant?.(this.#locks, lock);
      this.#journal.count(kind ? `granted:${kind}` : 'call:re-entered');
      entry = this.#journal.begin(lock, { ...options, askedAt, turn, lease: leaseOf(call) });
      if (letter) this.#journal.resumed(entry, letter);
      try {
        await this.#work(call, entry);
      } finally {
        heldToTheEnd = this.#journal.end(entry);
      }
      if (call.detachFor) await this.#detach(lock, call.detachFor, options);
    };
    try {
      await (byHand
        ? runAndRelease(await this.#take(call, options), work)
        : this.#locks.withLock(key, work, options));
      if (!heldToTheEnd) this.#journal.violation('silent loss', `${key} was lost, yet its call succeeded`);
      if (call.lasting) this.#journal.released(entry, options.holdAtLeast);
      return true;
    } catch (error) {
      const outcome = expectedOutcome(error);
      if (outcome) this.#journal.count(outcome);
      else this.#journal.violation('unexpected error', error.stack);
      if (call.lasting && entry?.reason === 'removed') this.#journal.released(entry, options.holdAtLeast);
      return false;
    }
  }

  /** Resolves to what became of the hold, or to nothing if the call had none to block with. */
  async block({ blockTime, ...call }) {
    let outcome;
    const first = (entry) => {
      if (!this.#journal.stillHeld(entry)) return;
      // Unlike a busy loop, this leaves the cores to the other processes.
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, blockTime);
      outcome = { key: call.key, askedAt: entry.askedAt, held: this.#journal.stillHeld(entry) };
    };
    const succeeded = await this.call({ ...call, first }, { kind: 'blocking' });
    return outcome && { ...outcome, succeeded };
  }

  /** Resolves to the time at which a key that nobody else asks for was granted. The call must wait through any pause. */
  async probe(key) {
    if (this.hurried) return undefined;
    let grantedAt;
    try {
      await this.#locks.withLock(key, () => void (grantedAt = now()), { waitTime: PROBE_WAIT });
    } catch (error) {
      if (!(error instanceof LockLostError) && !this.hurried)
        this.#journal.violation('free key refused', error.stack);
    }
    return grantedAt;
  }

  async finishDetached() {
    for (const call of this.#detached) await call;
  }

  /** Starts a call that only `finishDetached` waits for. */
  start(call, about) {
    const done = this.call(call, about);
    this.#detached.add(done);
    void done.then(() => this.#detached.delete(done));
  }

  #take({ key, letter }, options) {
    if (!letter) return this.#locks.acquire(key, options);
    const { waitTime, leaseTime, watchdogTimeout, maxBlockTime, signal } = options;
    return this.#locks.resume(letter.ticket, { waitTime, leaseTime, watchdogTimeout, maxBlockTime, signal });
  }

  async #detach(lock, duration, { mode, permits, weight }) {
    const ticket = await lock.detach(duration);
    this.onTicket({ ticket, key: lock.keys, hold: { mode, permits, weight }, detachedAt: now() });
  }

  async #work({ first, workTime, ignoresSignal, extend, lasting, nested, writeDelay }, entry) {
    const journal = this.#journal;
    const { lock, turn } = entry;
    journal.stillHeld(entry);
    first?.(entry);
    const interval = lasting ? LASTING_CHECK_INTERVAL : CHECK_INTERVAL;
    const workUntil = async (time) => {
      do await (time ? sleep(Math.min(time, interval)) : nextTurn());
      while ((journal.stillHeld(entry) || ignoresSignal) && now() < entry.from + time && !this.hurried);
    };
    if (extend?.after) await workUntil(extend.after);
    if (extend && (lock.held || !ignoresSignal)) await journal.extend(entry, extend.by);
    await this.#nest(nested);
    await workUntil(workTime);

    if (turn || !lock.fencingToken || !lock.held) return;
    const { beforeWrite } = this;
    this.beforeWrite = undefined;
    await beforeWrite?.();
    journal.write(entry, writeDelay);
  }

  #nest(calls) {
    const turn = ++this.#calls;
    return Promise.all(
      calls.map((call) => (call.detached ? this.start(call, { turn }) : this.call(call, { turn }))),
    );
  }
}

/** A nested call can shorten the lease that renewals ask for. */
function leaseOf({ options: { leaseTime, maxHoldTime, watchdogTimeout = LEASE }, nested }) {
  if (leaseTime) return { leaseTime, maxHoldTime };
  const inner = nested.map((call) => leaseOf(call).watchdogTimeout ?? Infinity);
  return { watchdogTimeout: Math.min(watchdogTimeout, ...inner), maxHoldTime };
}

async function runAndRelease(lock, work) {
  try {
    await lock.run(work);
  } finally {
    await lock.release();
  }
}

function cancelIn(time) {
  const controller = new AbortController();
  setTimeout(() => controller.abort(CANCELLED), time);
  return controller.signal;
}

function expectedOutcome(error) {
  if (error === CANCELLED) return 'call:cancelled';
  if (error instanceof LockBusyError) return 'call:busy';
  if (error instanceof LockUnavailableError) return 'call:unavailable';
  if (error?.reason === 'spent-ticket') return 'call:spent ticket';
  if (error instanceof LockLostError) return `lost:${error.reason}`;
}
