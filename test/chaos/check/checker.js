import { inConflict } from './conflicts.js';
import { Corners } from './corners.js';
import { Disturbances } from './disturbances.js';
import { FencedResource } from './fenced-resource.js';
import { ReleasedLocks } from './released-locks.js';
import { Tickets } from './tickets.js';

const EXAMPLES_PER_KIND = 8;
// Far longer than any call lasts.
const EVIDENCE_LIFETIME = 60_000;
// ioredis waits up to this long between two tries to connect.
const RECONNECT_TIME = 500;

/**
 * Judges a history, one event at a time in order of `from`.
 *
 * A span is the time in which one call believed that it held one key, and up to `endedAt` the time in which its
 * work ran on after it was told of a loss. A write goes to that key's resource.
 * A resume takes a ticket over. A release ends a hold, and a sighting says that a master had it.
 */
export class Checker {
  figures = {
    spans: 0,
    tokens: 0,
    releases: 0,
    sightings: 0,
    taken: 0,
    refused: 0,
    stale: 0,
    excusedTokens: 0,
    excusedTickets: 0,
    kept: 0,
    keptThoughLost: 0,
    keptWork: 0,
    passedOn: 0,
    keptPassedOn: 0,
  };
  /** For each excuse, the number of overlaps. */
  excused = {};
  /** For each kind, a count and a few examples. */
  violations = new Map();
  /** When keys were evicted, to explain an overlap. */
  evictions = [];
  disturbances = new Disturbances();
  released = new ReleasedLocks(this.disturbances);
  #keys = new Map();
  #evidence = [];
  #tickets = new Tickets();
  #protection;

  /**
   * With a `protection`, running work counts as a holder, and only the manual's corners excuse an overlap.
   * Without one, any write that Redis lost does.
   */
  constructor(protection) {
    this.#protection = protection;
    this.corners = new Corners(protection);
  }

  /** A process is out of touch from now on. Returns the function that ends it. */
  beginAbsence(who, from) {
    const [endDisturbance, endAbsence] = [this.disturbances, this.corners.absences].map((list) =>
      list.begin(who, from),
    );
    return (to) => {
      endDisturbance(to);
      endAbsence(to + RECONNECT_TIME);
    };
  }

  /** The machine gave a process, or its proxies, no time. Its connections stay, so nothing is added for a reconnect. */
  addStall(who, from, to) {
    for (const list of [this.disturbances, this.corners.absences]) list.begin(who, from)(to);
  }

  /** `holds` has "key owner" for each hold of which the failover that began at `time` lost a grant or a renewal. */
  addLostWrites(holds, time) {
    this.#evidence = this.#evidence.filter((evidence) => evidence.time > time - EVIDENCE_LIFETIME);
    this.#evidence.push({ holds, time });
  }

  check(event) {
    if (event.type === 'release') return this.#noteRelease(event);
    if (event.type === 'sighting') return this.#checkSighting(event);
    if (event.type === 'resume') return this.#checkResume(event);
    if (!this.#keys.has(event.key)) this.#keys.set(event.key, { open: [], resource: new FencedResource() });
    const state = this.#keys.get(event.key);
    if (event.type === 'write') return this.#checkWrite(event, state);
    this.#checkOverlap(event, state);
    this.#tickets.noteGrant(event);
    this.#checkChanges(event);
    if (event.token !== undefined && !event.turn) this.#checkToken(event, state);
  }

  violation(kind, detail) {
    if (!this.violations.has(kind)) this.violations.set(kind, { count: 0, examples: [] });
    const found = this.violations.get(kind);
    if (found.count++ < EXAMPLES_PER_KIND) found.examples.push(detail);
  }

  #checkOverlap(span, state) {
    const time = span.from;
    const endOf = ({ to, endedAt = to }) => (this.#protection ? endedAt : to);
    this.figures.spans++;
    if (span.passedOn) this.figures.passedOn++;
    state.open = [...state.open.filter((other) => endOf(other) > time), span];
    if (!inConflict(state.open)) return;
    const isHeld = (other) => other === span || other.to > time;
    const leased = state.open.filter((other) => isHeld(other) || !this.corners.isLeaseOver(other, time));
    if (!inConflict(leased)) return this.#excuse('work past its lease');
    // An excuse explains only its own hold: the others must still fit together.
    const unexcused = leased.filter((other) => !this.#excuseFor(other, time));
    if (inConflict(unexcused))
      this.#reportOverlap(inConflict(unexcused.filter(isHeld)) ? 'overlap' : 'overlap of work', leased);
    else if (this.#outlastsExcuse(leased.filter(isHeld), time)) this.#reportOverlap('overlap lasted', leased);
    else this.#excuse(leased.map((other) => this.#excuseFor(other, time)).find(Boolean));
  }

  #reportOverlap(kind, spans) {
    const changes = this.corners.changesOf(spans[0].key).filter(({ to }) => to > spans[0].askedAt);
    const { askedAt } = spans[0];
    const evictions = this.evictions.filter((time) => time > askedAt && time < spans.at(-1).from);
    this.violation(kind, Object.assign([...spans], { changes, evictions }));
  }

  #excuse(name) {
    this.excused[name] = (this.excused[name] ?? 0) + 1;
  }

  /** Whether the spans still conflict at some time from `start` on, once their holders should have been told. */
  #outlastsExcuse(spans, start) {
    const unexcused = spans.map((span) => ({
      ...span,
      from: Math.max(start, this.#excusedUntil(span, start)),
    }));
    const openAt = (time) => unexcused.filter(({ from, to }) => from <= time && time < to);
    return unexcused.some(({ from }) => inConflict(openAt(from)));
  }

  #excusedUntil(span, time) {
    if (!this.#excuseFor(span, time)) return -Infinity;
    const lostAt = this.#evidenceFor(span)?.time ?? -Infinity;
    const changes = this.corners.changesOf(span.key).filter(({ from }) => from < time);
    // What `holdAtLeast` leaves has no holder to tell.
    return span.remainder
      ? Infinity
      : this.disturbances.dueAt(span.source, Math.max(lostAt, ...changes.map(({ from }) => from)));
  }

  #checkResume(resume) {
    const { kind, other } = this.#tickets.judge(resume) ?? {};
    if (!kind) return;
    if (this.#wasLost(resume) || this.#wasLost(other)) this.figures.excusedTickets++;
    else this.violation(kind, [other, resume]);
  }

  #noteRelease(release) {
    this.figures.releases++;
    this.released.add(release);
  }

  #checkSighting(sighting) {
    this.figures.sightings++;
    const release = this.released.overdueFor(sighting);
    if (!release) return;
    const { source, key, owner, mode, from, reason } = release;
    const stall = Math.round(this.corners.absences.longestBetween(source, from, sighting.from));
    const age = Math.round(sighting.from - from);
    this.violation(
      'released lock stayed',
      `${key} (${mode}) had ${owner} ${age} ms after ${source} released it${reason ? ` as "${reason}"` : ''}; longest absence since: ${stall} ms`,
    );
  }

  #checkToken(span, state) {
    this.figures.tokens++;
    const previous = state.lastFenced;
    state.lastFenced = span;
    if (!previous || span.token > previous.token) return;
    // Two masters can grant at once, and then the holders may hear of it in either order.
    const concurrent =
      span.askedAt < previous.from && [span, previous].some((each) => this.#excuseFor(each, span.from));
    if (concurrent && span.token !== previous.token) this.figures.excusedTokens++;
    else this.violation('token did not rise', [previous, span]);
  }

  #checkWrite(write, { resource }) {
    const outcome = resource.write(write);
    this.figures[outcome]++;
    if (outcome === 'stale') this.violation('stale write', [write]);
  }

  /** What became of a hold that was older than a change of its master. */
  #checkChanges(span) {
    if (span.turn || span.remainder) return;
    const changes = this.corners.changesOf(span.key).filter(({ from }) => span.from < from);
    if (changes.some(({ to }) => span.to > to)) {
      this.figures.kept++;
      if (span.passedOn) this.figures.keptPassedOn++;
      if (this.#wasLost(span)) this.figures.keptThoughLost++;
    } else if (changes.some(({ to }) => span.endedAt > to && !this.corners.isLeaseOver(span, to))) {
      this.figures.keptWork++;
    }
    const isOverdue = ({ losesAll, to }) => losesAll && span.to > this.disturbances.dueAt(span.source, to);
    if (this.#protection?.tellsOfEveryLoss && changes.some(isOverdue))
      this.violation('loss not told', [span]);
  }

  #excuseFor(span, time) {
    if (this.#protection) return this.corners.cornerOf(span, time);
    return this.#wasLost(span) ? 'lost write' : undefined;
  }

  #wasLost(span) {
    return this.#evidenceFor(span) !== undefined;
  }

  #evidenceFor({ key, owner }) {
    return this.#evidence.findLast(({ holds }) => holds.has(`${key} ${owner}`));
  }
}
