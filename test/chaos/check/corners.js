import { GATHERING } from '../protections.js';
import { Disturbances } from './disturbances.js';

// Far longer than any call lasts.
const MEMORY = 60_000;
const CHECK_IN_INTERVAL = 1000;
// For a few round trips, on a slow machine.
const EXCHANGE = 500;

/** A renewal is due after a third of the lease, and the holder stops trusting it a little early. */
const absenceThatEnds = (lease) => lease * 0.6 - 50;

/**
 * Says whether a hold lies in one of the corners that the manual leaves uncovered. It judges by what the run did to
 * the processes and by the old master's own log, and never by a roster, so a fault in the protocol excuses nothing.
 */
export class Corners {
  /** When each process was out of touch: by a fault, its death, or a busy machine. */
  absences = new Disturbances();
  #protection;
  #startedAt = new Map();
  #deaths = new Map();
  #changes = [];

  constructor(protection) {
    this.#protection = protection;
  }

  addLife(source, startedAt) {
    this.#startedAt.set(source, startedAt);
  }

  addDeath(source, time) {
    this.#deaths.set(source, time);
  }

  /**
   * A change of the master of the keys that pass `concerns`:
   *
   * - the old one was last sure to serve at `from`, and was gone at `goneAt`;
   * - the new one served at `servingAt`, first granted a lock at `to`, and had each worker by its time in `arrivals`;
   * - `lost` has "key owner" for each hold with a write that it lacked;
   * - `joined` lists the processes that had been granted a lock before the change began.
   */
  addChange(change) {
    this.#changes = [...this.#changes.filter(({ to }) => to > change.to - MEMORY), change];
  }

  /** The recent changes of the master of this key. */
  changesOf(key) {
    return this.#changes.filter(({ concerns }) => concerns(key));
  }

  /** Whether work that has been told of a loss may be past the end of its lease, after which nothing keeps its key. */
  isLeaseOver(span, time) {
    const { source, key, askedAt, reason, toldBy = Infinity, limit, leasedUntil, watchdogTimeout } = span;
    const { lease, keepsKeysInPauses } = this.#protection;
    const changes = this.changesOf(key).filter(({ from, to }) => from < time && to > askedAt);
    // The default also keeps the key of a holder that was told because a pause held its renewals back.
    const metAPause = changes.some(({ from }) => from < toldBy);
    const isKept = reason === 'removed' || (reason === 'not-renewed' && keepsKeysInPauses && metAPause);
    if (!isKept || time >= limit) return true;
    const worker = source.split('.')[0];
    // Otherwise nothing is renewed in the first third of a lease of a pause.
    const heldBack = keepsKeysInPauses ? -Infinity : lease / 3 + EXCHANGE;
    const pauses = changes.map(({ from, to, servingAt, arrivals }) => ({
      from,
      to: Math.max(arrivals.get(worker), Math.min(to, servingAt + heldBack)),
    }));
    const absence = this.absences.longestBetween(source, askedAt, time, pauses);
    if (absence >= absenceThatEnds(lease)) return true;
    return time >= leasedUntil && (!watchdogTimeout || absence >= absenceThatEnds(watchdogTimeout));
  }

  /** The name of the corner that this hold is in at that time, if any. */
  cornerOf(span, time) {
    for (const change of this.changesOf(span.key)) {
      const corner = hasLost(change, span) && this.#cornerAfter(change, span, time);
      if (corner) return corner;
    }
  }

  #cornerAfter(change, span, time) {
    const { source, remainder, askedAt, leaseTime } = span;
    const { lease, gathers } = this.#protection;
    if (!change.restarts && !change.crashes && !change.joined.includes(source)) return 'joined unreplicated';
    if (remainder && time >= this.#deaths.get(source)) return 'holdAtLeast of an ended process';
    if (!gathers) return undefined;
    const hasLapsed =
      this.absences.longestBetween(source, askedAt, time) >= lease - CHECK_IN_INTERVAL - EXCHANGE;
    if (hasLapsed && leaseTime > lease) return 'C outlived a lapse';
    if (!change.restarts || this.#cameInTime(source, change)) return undefined;
    const survivors = [...this.#startedAt]
      .filter(([name, startedAt]) => startedAt < change.from && this.#cameInTime(name, change))
      .map(([name]) => name);
    if (survivors.length === 0) return 'A only newcomers came';
    return survivors.some((name) => this.#hadRead(name, source, change.from))
      ? undefined
      : 'B holder unknown';
  }

  #cameInTime(source, { servingAt }) {
    return this.absences.dueAt(source, servingAt, EXCHANGE) <= servingAt + GATHERING;
  }

  #hadRead(reader, member, time) {
    const joinedAt = (name) => this.absences.dueAt(name, this.#startedAt.get(name), EXCHANGE);
    const since = Math.max(joinedAt(reader), joinedAt(member));
    return this.absences.dueAt(reader, since, CHECK_IN_INTERVAL + EXCHANGE) <= time;
  }
}

/** The log begins with the round, and a restart also loses what is older. */
function hasLost({ lost, restarts, goneAt }, { key, owner, askedAt }) {
  return lost.has(`${key} ${owner}`) || (restarts && askedAt < goneAt);
}
