import { now } from '../clock.js';

const CLOCK_MARGIN = 0.99;
// Reports travel as JSON, which has no Infinity.
const NO_LIMIT = Number.MAX_SAFE_INTEGER;
// A holder stops trusting a lease up to this much before its end.
const EARLY_END = 100;

const earliestEnd = (start, time) => start + time * CLOCK_MARGIN - EARLY_END;

/**
 * What this process believed, for the checker.
 *
 * A span covers only time in which the lock was certainly believed valid: `from` is read after the grant, and
 * `to` before a reading of `lock.held` that was still true. A delay of the process can only make it shorter.
 * Work that was told of a loss also has the `reason`, `toldBy`, and `endedAt`, which is read while it still runs.
 */
export class Journal {
  /** When the last `holdAtLeast` is over. */
  keptUntil = 0;
  /** Owners that have begun under the hold of the caller before them, until their work starts. */
  successors = new Set();
  #open = new Set();
  #report = emptyReport();

  /** `turn` names the call that this one is nested in. */
  begin(lock, { mode, permits, weight, strictPermits, askedAt, turn, lease = {} }) {
    const { leaseTime = 0, watchdogTimeout, maxHoldTime = NO_LIMIT } = lease;
    const entry = { lock, mode, permits, weight, strictPermits, askedAt, turn, from: now(), to: undefined };
    // The grant came after the asking, so these are the earliest ends.
    const [leasedUntil, limit] = [leaseTime, maxHoldTime].map((time) => earliestEnd(askedAt, time));
    const passedOn = this.successors.delete(lock.owner) || undefined;
    Object.assign(entry, { leaseTime, watchdogTimeout, leasedUntil, limit, passedOn });
    this.#open.add(entry);
    return entry;
  }

  stillHeld(entry) {
    const time = now();
    const { held } = entry.lock;
    if (held) entry.to = time;
    else entry.toldBy ??= now();
    return held;
  }

  async extend(entry, time) {
    const askedAt = now();
    await entry.lock.extend(time);
    entry.leasedUntil = Math.max(entry.leasedUntil, earliestEnd(askedAt, time));
  }

  end(entry) {
    const held = this.stillHeld(entry);
    // A nested call's work lies within its caller's, or is one that nobody waits for.
    if (!held && !entry.turn)
      Object.assign(entry, { endedAt: now(), reason: entry.lock.signal.reason?.reason });
    const wasOpen = this.#open.delete(entry);
    const { lock, ...span } = entry;
    if (!wasOpen || span.to === undefined) return held;
    const { owner, keys, fencingTokens } = lock;
    for (const key of keys)
      this.#report.events.push({ type: 'span', key, owner, token: fencingTokens.get(key), ...span });
    return held;
  }

  /** The call has ended. Its keys must stay taken for `holdAtLeast` after the grant unless it lost them, and then be free. */
  released({ lock: { owner, keys }, mode, permits, askedAt, from: grantedAt, reason }, holdAtLeast = 0) {
    const from = now();
    // The grant came between the asking and the start of the work.
    const [earliest, latest] = [askedAt + holdAtLeast * CLOCK_MARGIN, grantedAt + holdAtLeast];
    this.keptUntil = Math.max(this.keptUntil, latest);
    for (const key of keys) {
      const hold = { key, owner, mode, permits, askedAt, from };
      this.#report.events.push({ type: 'release', ...hold, keptUntil: latest, reason });
      if (earliest > from && !reason)
        this.#report.events.push({ type: 'span', ...hold, to: earliest, remainder: true });
    }
  }

  resumed({ lock: { owner, keys }, mode, askedAt, from }, { ticket, detachedAt }) {
    for (const key of keys)
      this.#report.events.push({ type: 'resume', key, owner, mode, ticket, detachedAt, askedAt, from });
  }

  endAll() {
    for (const entry of this.#open) this.end(entry);
  }

  /** Writes to the resource behind each key that has a token. The write is `delay` ms on its way. */
  write({ lock, askedAt, from: grantedAt }, delay) {
    for (const [key, token] of lock.fencingTokens) {
      this.#report.events.push({
        type: 'write',
        key,
        owner: lock.owner,
        token,
        askedAt,
        grantedAt,
        from: now() + delay,
      });
    }
  }

  count(name) {
    this.#report.counts[name] = (this.#report.counts[name] ?? 0) + 1;
  }

  violation(kind, detail) {
    this.#report.violations.push({ kind, detail });
  }

  /** No later report has an event from before `completeUpTo`. */
  takeReport() {
    const [oldest] = this.#open;
    const report = { ...this.#report, completeUpTo: oldest?.from ?? now() };
    this.#report = emptyReport();
    return report;
  }
}

function emptyReport() {
  return { events: [], counts: {}, violations: [] };
}
