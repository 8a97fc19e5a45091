import { inConflict } from './conflicts.js';
import { Disturbances } from './disturbances.js';
import { FencedResource } from './fenced-resource.js';
import { ReleasedLocks } from './released-locks.js';
import { Tickets } from './tickets.js';

const EXAMPLES_PER_KIND = 3;
// Far longer than any call lasts.
const EVIDENCE_LIFETIME = 60_000;

/**
 * Judges a history, one event at a time in order of `from`.
 *
 * A span is the time in which one call believed that it held one key. A write goes to that key's resource.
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
    excusedOverlaps: 0,
    excusedTokens: 0,
    excusedTickets: 0,
    kept: 0,
    keptThoughLost: 0,
  };
  /** For each kind, a count and a few examples. */
  violations = new Map();
  disturbances = new Disturbances();
  released = new ReleasedLocks(this.disturbances);
  #keys = new Map();
  #evidence = [];
  #tickets = new Tickets();
  #failovers = [];
  #strict;

  /** If `strict`, a lost write excuses only what happened to a detached lock. */
  constructor({ strict = false } = {}) {
    this.#strict = strict;
  }

  /** The master of the keys that pass `concerns` changed after `from`, and the new one granted a lock at `to`. */
  addFailover(failover) {
    this.#failovers = this.#failovers.filter(({ to }) => to > failover.to - EVIDENCE_LIFETIME);
    this.#failovers.push(failover);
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
    this.#countIfKept(event);
    if (event.token !== undefined && !event.turn) this.#checkToken(event, state);
  }

  violation(kind, detail) {
    if (!this.violations.has(kind)) this.violations.set(kind, { count: 0, examples: [] });
    const found = this.violations.get(kind);
    if (found.count++ < EXAMPLES_PER_KIND) found.examples.push(detail);
  }

  #checkOverlap(span, state) {
    this.figures.spans++;
    state.open = [...state.open.filter(({ to }) => to > span.from), span];
    if (!inConflict(state.open)) return;
    // A lost write explains only its own hold: the others must still fit together.
    if (inConflict(state.open.filter((other) => !this.#isExcused(other))))
      this.violation('overlap', state.open);
    else if (this.#outlastsExcuse(state.open, span.from)) this.violation('overlap lasted', state.open);
    else this.figures.excusedOverlaps++;
  }

  /** Whether the spans still conflict at some time from `start` on, once their holders should have been told. */
  #outlastsExcuse(spans, start) {
    const unexcused = spans.map((span) => ({ ...span, from: Math.max(start, this.#excusedUntil(span)) }));
    const openAt = (time) => unexcused.filter(({ from, to }) => from <= time && time < to);
    return unexcused.some(({ from }) => inConflict(openAt(from)));
  }

  #excusedUntil(span) {
    const evidence = this.#evidenceFor(span);
    if (!evidence) return -Infinity;
    // What `holdAtLeast` leaves has no holder to tell.
    return span.remainder ? Infinity : this.disturbances.dueAt(span.source, evidence.time);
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
    const { source, key, owner, mode, from } = release;
    const age = Math.round(sighting.from - from);
    this.violation(
      'released lock stayed',
      `${key} (${mode}) had ${owner} ${age} ms after ${source} released it`,
    );
  }

  #checkToken(span, state) {
    this.figures.tokens++;
    const previous = state.lastFenced;
    state.lastFenced = span;
    if (!previous || span.token > previous.token) return;
    // Two masters can grant at once, and then the holders may hear of it in either order.
    const concurrent = span.askedAt < previous.from && (this.#isExcused(span) || this.#isExcused(previous));
    if (concurrent && span.token !== previous.token) this.figures.excusedTokens++;
    else this.violation('token did not rise', [previous, span]);
  }

  #checkWrite(write, { resource }) {
    const outcome = resource.write(write);
    this.figures[outcome]++;
    if (outcome === 'stale') this.violation('stale write', [write]);
  }

  #countIfKept(span) {
    if (span.turn || span.remainder) return;
    const outlived = ({ from, to, concerns }) => span.from < from && span.to > to && concerns(span.key);
    if (!this.#failovers.some(outlived)) return;
    this.figures.kept++;
    if (this.#wasLost(span)) this.figures.keptThoughLost++;
  }

  #isExcused(span) {
    return !this.#strict && this.#wasLost(span);
  }

  #wasLost(span) {
    return this.#evidenceFor(span) !== undefined;
  }

  #evidenceFor({ key, owner }) {
    return this.#evidence.findLast(({ holds }) => holds.has(`${key} ${owner}`));
  }
}
