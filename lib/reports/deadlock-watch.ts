import { LockDeadlockError, quote } from '../common/errors.js';
import { escaped } from '../common/escaped.js';
import type { DeadlockWait } from '../common/events.js';
import { weightOf } from '../common/mode.js';
import type { Call, Wait } from '../lock/call.js';
import { failAll } from '../lock/calls.js';
import { awaitedFrom } from '../lock/context.js';
import { HeldLock } from '../lock/held-lock.js';
import type { HoldEntry } from '../lock/hold-entry.js';
import type { CallOptions } from '../lock/options.js';
import { Budget, namesOf } from './budget.js';
import type { Hold } from '../watchdog/hold.js';
import type { BlockedWait, WaitReport } from './format.js';
import { type Deadlock, findDeadlocks } from './circles.js';

/** One of this process's waits, for as long as its report names no hold that came later. */
interface Watched {
  readonly id: number;
  readonly call: Call;
  readonly wait: Wait;
  /** All that were around it at its first report. */
  readonly around: Set<Hold>;
  /** Those that its latest report names. */
  readonly holds: Hold[];
  readonly entries: HoldEntry[];
  /** At the latest report. */
  readonly waited: number;
  seen?: BlockedWait['seen'];
}

// Of more holds than this, a report names only the first and those that somebody waits for.
const FEW_HOLDS = 16;
// A wait whose start seems to move by more than this was timed on another clock, as before a failover.
const MOST_DRIFT = 1000;
// Without the circle: a GraphQL client may get this text, and must not learn of others' keys and hosts.
const ENDED = 'its wait was ended to break a suspected deadlock, which the log and the deadlock event name';

/** Says which waits of this process could be in a circle, and acts when the reports show one. */
export class DeadlockWatch {
  private watched = new Map<Wait, Watched>();
  private idsDrawn = 0;
  /** The circles of the last check, which are not announced again. */
  private known = new Set<string>();

  constructor(private readonly clientId: string) {}

  /** `calls` have waited for long, and come oldest first. */
  collect(calls: Call[], awaited: Set<string>, now: number): { blocked: BlockedWait[]; cut: boolean } {
    const budget = new Budget();
    const watched = new Map<Wait, Watched>();
    const writtenKeys = new Set<string>();
    for (const call of calls) {
      if (isDetachedWork(call.options)) continue;
      const wait = call.wait!;
      const entries = this.stuckEntriesOf(call, budget);
      const firstWriter = call.options.mode === 'write' && !writtenKeys.has(wait.key);
      if (budget.cut) break;
      if (entries.length === 0 && !firstWriter) continue;
      if (firstWriter) writtenKeys.add(wait.key);
      const around = new Set(entries.map(({ hold }) => hold));
      const few = around.size <= FEW_HOLDS;
      const holds = [...around].filter(({ claim }, at) => few || at === 0 || awaited.has(claim.key));
      if (!budget.add(holds.reduce((sum, { claim }) => sum + claim.key.length + 100, wait.key.length))) break;
      const before = this.watched.get(wait);
      // Having no holds changes its turn to fail, on which all processes have to agree.
      const same = holds.length > 0 ? holds.every((hold) => before?.around.has(hold)) : !before?.around.size;
      const kept = before && same ? before : { id: ++this.idsDrawn, call, wait, around };
      watched.set(wait, { ...kept, holds, entries, waited: now - call.startedAt });
    }
    this.watched = watched;
    if (watched.size === 0) this.known.clear();
    return { blocked: Array.from(watched.values(), (each) => this.blockedWaitOf(each)), cut: budget.cut };
  }

  /** What was last collected reached the store at this time of its clock. */
  onPosted(at: number): void {
    for (const each of this.watched.values()) {
      const since = at - each.waited;
      if (!each.seen) each.seen = { at, since };
      // One report goes without, so that nobody weighs the old time while another weighs the new.
      else if (Math.abs(since - each.seen.since) > MOST_DRIFT) each.seen = undefined;
    }
  }

  check(reports: WaitReport[]): void {
    const byId = new Map(Array.from(this.watched.values(), (each) => [each.id, each]));
    const known = new Set<string>();
    for (const deadlock of findDeadlocks(reports)) {
      const own = deadlock.members.map(({ report, wait }) =>
        report.clientId === this.clientId ? (byId.get(wait.id) ?? null) : undefined,
      );
      const first = own.findIndex((each) => each !== undefined);
      // The reports were read a moment ago, and of its own waits the process knows better.
      if (first < 0 || own.some((each) => each === null || (each && !stillWaits(each)))) continue;
      const name = nameOf(deadlock);
      const fails = first === 0 && deadlock.members[0]!.wait.throws;
      const circle = [...deadlock.circle.slice(first), ...deadlock.circle.slice(0, first)];
      const { call } = own[first]!;
      if (!this.known.has(name) && !known.has(name)) this.announce(call, circle);
      known.add(name);
      if (!fails) continue;
      const twins = deadlock.twins.flatMap((twin) => byId.get(twin.wait.id) ?? []).filter(stillWaits);
      // The log and the observers have run users' code, which may have ended a wait. That one is passed over.
      failAll(
        [own[first]!, ...twins].filter(stillWaits).map(({ call }) => call),
        (key) => new LockDeadlockError(ENDED, { key }),
      );
    }
    this.known = known;
  }

  /** For a call that starts while there are no reports. */
  warnIfReliedOn(call: Call): void {
    const { settings, calls, callbacks } = call.context;
    const stated = call.options.onDeadlock ?? settings.onDeadlock;
    if (stated !== 'throw' || calls.phase !== 'running') return;
    const message =
      "onDeadlock: 'throw' has no effect, as reports are off and deadlocks are found through them.";
    callbacks.once.warn('deadlocks without reports', undefined, () => message);
  }

  /** Kept locks make opposite orders likely, and a transaction that fails leaves nothing half done. */
  private throws({ options, scopes, context }: Call): boolean {
    return (options.onDeadlock ?? context.settings.onDeadlock ?? (scopes && 'throw')) === 'throw';
  }

  /** A hold on a fixed lease ends by itself, so it keeps nobody waiting for good. */
  private stuckEntriesOf(call: Call, budget: Budget): HoldEntry[] {
    const entries: HoldEntry[] = [];
    for (const entry of entriesAround(call)) {
      if (!budget.step()) break;
      if (entry.hold.renewed && !entry.hold.loss) entries.push(entry);
    }
    return entries;
  }

  private blockedWaitOf({ id, call, wait, holds, seen }: Watched): BlockedWait {
    const { mode, permits } = call.options;
    return {
      id,
      key: wait.key,
      mode,
      ...namesOf(call.options),
      permits,
      weight: weightOf(call.options),
      // Nobody would hear of an unawaited call's error, and its work would be lost.
      throws: !wait.unawaited && this.throws(call),
      holds: holds.map(({ claim, mode }) => ({
        key: claim.key,
        owner: claim.owner,
        mode,
        weight: weightOf(claim),
      })),
      behind: this.idsAhead(wait),
      seen,
    };
  }

  /** For a wait inside a hold of this process: the waits whose code has to end before it gets its turn. */
  private idsAhead({ isBehind }: Wait): number[] | undefined {
    if (!isBehind) return undefined;
    return [...this.watched.values()].filter(({ entries }) => entries.some(isBehind)).map(({ id }) => id);
  }

  private announce({ request, context }: Call, circle: DeadlockWait[]): void {
    context.observer.on({ type: 'deadlock', request, circle });
    context.callbacks.warn(lineOf(circle));
  }
}

function stillWaits({ call, wait, holds }: Watched): boolean {
  return call.wait === wait && !call.leaving && holds.every((hold) => hold.depth > 0 && !hold.loss);
}

/** Circles that differ only in which of the calls under the same holds they go through count as one. */
function nameOf({ members }: Deadlock): string {
  const parts = members.map(({ wait }, at) => {
    const awaited = members.at(at - 1)!.wait.key;
    return JSON.stringify([wait.key, wait.holds.find(({ key }) => key === awaited)?.owner]);
  });
  return parts.sort().join();
}

function lineOf(circle: DeadlockWait[]): string {
  const waits = circle.map(({ key, name, method, instance, pid }) => {
    const call = name === undefined ? 'a call' : quote(name);
    const where = method === undefined || method === name ? '' : ` in ${quote(method)}`;
    return `${call}${where} on ${quote(instance)} (pid ${pid}) waits for ${quote(key)}`;
  });
  return `A suspected deadlock, in which each is held up by the next and the last by the first: ${escaped(waits.join('; '))}`;
}

/** What stays held while the call waits: the first keys of its list, and those of the locks and scopes that wait for it. */
function* entriesAround(call: Call): Iterable<HoldEntry> {
  yield* call.entries;
  let from = awaitedFrom(call.frame);
  for (let frame = call.frame; frame && frame.id > from; frame = frame.outer) {
    const { lock } = frame;
    if (!(lock instanceof HeldLock) || !lock.open || lock.context !== call.context) continue;
    yield* lock.entries;
    if (isDetachedWork(lock.request.options)) from = frame.id;
  }
  if (call.scopes) yield* call.scopes.entries(from);
}

/** `reentrant: false` is for work that the locks around it do not wait for. */
const isDetachedWork = ({ reentrant }: CallOptions): boolean => !reentrant;
