import type { Call } from '../lock/call.js';
import type { Calls } from '../lock/calls.js';
import { namesOf } from './budget.js';
import type { Clock } from '../common/clock.js';
import { FORCED, quote } from '../common/errors.js';
import { outsideCalls, type UserCallbacks } from '../common/user-callbacks.js';
import type { DeadlockWatch } from './deadlock-watch.js';
import type { Hold } from '../watchdog/hold.js';
import type { Holds } from '../watchdog/holds.js';
import type { Posting, ReportBoard } from '../store/report-board.js';
import { StoreError } from '../store/store-error.js';
import { collectHolds, collectWaits } from './collect.js';
import { FRESH_FOR, type HoldsPart, isFresh, parseNotice, type WaitsPart } from './format.js';
import { parseReports } from './parse.js';

export interface ReportSettings {
  readonly reports: boolean;
  readonly instanceName: string;
}

const FIRST_LOOK = 1000;
// Under a second, so that an extra connection through a proxy is reused before it closes as idle.
const INTERVAL = 750;
// A report has to expire, even if `maxBlockTime` is `Infinity`.
const LONGEST_BLOCK = 3_600_000;

/** Posts this process's long holds and waits to the store. A lock call starts its timer, and never waits for it. */
export class Reporter {
  // Not on the wheel, which would keep the process alive.
  private timer: NodeJS.Timeout | undefined;
  private dueAt = -Infinity;
  private stopped = false;
  private sending = false;
  /** The store may have a report of this process. */
  private posted = false;
  private heard: string[] = [];
  /** How many more posts to send for their notices, even with nothing to report. */
  private asksLeft = 0;
  /** The keys that other processes wait for. Only read while our report is cut or has a blocked wait. */
  private awaitedElsewhere: string[] = [];

  constructor(
    private readonly clientId: string,
    private readonly settings: ReportSettings,
    private readonly board: ReportBoard,
    private readonly holds: Holds,
    private readonly calls: Calls,
    private readonly deadlocks: DeadlockWatch,
    private readonly callbacks: UserCallbacks,
    private readonly clock: Clock,
  ) {
    board.introduce(clientId, { instance: settings.instanceName, pid: process.pid });
  }

  wake(call: Call): void {
    // The timer is already set, unless `dueAt` is far off: then a test has switched to other timers.
    if (Math.abs(call.startedAt - this.dueAt) < 2 * FIRST_LOOK) return;
    if (this.settings.reports && !this.stopped) this.sleep(this.timer ? 0 : FIRST_LOOK);
    else this.deadlocks.warnIfReliedOn(call);
  }

  /** Only a notice tells a forced release from an eviction. It is left after the release, so one look may be too early. */
  onLost({ loss, forced }: Hold): void {
    if (loss !== 'removed' || forced || !this.settings.reports || this.stopped) return;
    this.asksLeft = 2;
    if (!this.timer) this.sleep(INTERVAL);
  }

  /** Call it before the store closes. If locks are left to expire, their report is kept too. */
  close(): void {
    const { clientId, holds, board } = this;
    if (this.posted && !this.stopped && holds.size === 0)
      board.post(clientId, undefined, this.heard).catch(() => {});
    this.stop();
  }

  private stop(): void {
    this.stopped = true;
    this.clock.clearTimeout(this.timer);
    this.timer = undefined;
    this.dueAt = -Infinity;
  }

  private sleep(time: number): void {
    const { clock } = this;
    const timer = outsideCalls(() => clock.setTimeout(() => timer === this.timer && this.onTimer(), time));
    this.timer = timer;
    this.dueAt = clock.now() + time;
    // The fake timers of a test may give a number.
    timer.unref?.();
  }

  private onTimer(): void {
    const { holds, calls, callbacks } = this;
    this.timer = undefined;
    this.dueAt = -Infinity;
    if (holds.size + calls.size + this.asksLeft === 0 && !this.posted) return;
    this.sleep(INTERVAL);
    if (!this.sending) callbacks.run('A report of locks', () => this.report());
  }

  private async report(): Promise<void> {
    const { clientId, board } = this;
    const { posting, needsOthers } = this.compose();
    if (!needsOthers) this.awaitedElsewhere = [];
    if (this.asksLeft > 0) this.asksLeft--;
    else if (!posting && !this.posted) return;
    // A removal is tried once. If it fails, the report expires.
    this.posted = posting !== undefined;
    this.sending = true;
    try {
      const { at, notices } = await board.post(clientId, posting, this.heard);
      if (this.stopped) return;
      this.hear(notices);
      this.deadlocks.onPosted(at);
      if (needsOthers) await this.readOthers();
    } catch (error) {
      if (!(error instanceof StoreError)) throw error;
      if (error.fault === 'refused' && !this.stopped) this.turnOff(error);
    } finally {
      this.sending = false;
    }
  }

  private compose(): { posting: Posting | undefined; needsOthers: boolean } {
    const { calls, holds, settings } = this;
    const now = this.clock.now();
    const waiting = collectWaits(calls, now);
    const awaited = new Set([...this.awaitedElsewhere, ...waiting.groups.map(({ key }) => key)]);
    const held = collectHolds(holds, awaited, now);
    const { blocked, cut } = this.deadlocks.collect(waiting.old, awaited, now);
    if (held.old.length + waiting.old.length === 0) return { posting: undefined, needsOthers: false };

    const holdsPart: HoldsPart = {
      total: holds.size,
      cut: held.cut,
      entries: held.old.map((hold) => ({
        key: hold.claim.key,
        owner: hold.claim.owner,
        mode: hold.mode,
        ...namesOf(hold.terms),
        heldFor: Math.round(now - hold.grantedAt),
      })),
    };
    const waitsPart: WaitsPart = {
      instance: settings.instanceName,
      pid: process.pid,
      total: calls.size,
      cut: waiting.cut || cut,
      groups: waiting.groups,
      blocked,
    };
    const life = Math.ceil(Math.max(0, ...held.old.map((hold) => lifeOf(hold, now)))) + FRESH_FOR;
    const posting = { holds: JSON.stringify(holdsPart), waits: JSON.stringify(waitsPart), life };
    return { posting, needsOthers: held.cut || blocked.length > 0 };
  }

  /** A notice of a forced release only gives the cause. Each named hold asks the store whether it is lost. */
  private hear(notices: string[]): void {
    this.heard = notices;
    const forced = new Map<string, Set<string>>();
    for (const { key, owner } of notices.map(parseNotice))
      forced.set(key, (forced.get(key) ?? new Set<string>()).add(owner));
    for (const [key, owners] of forced) {
      for (const hold of this.holds.of(key)) {
        if (!owners.has(hold.claim.owner)) continue;
        hold.forced = true;
        hold.verify();
        if (!hold.loss && hold.depth > 0) owners.delete(hold.claim.owner);
      }
      if (owners.size === 0) forced.delete(key);
    }
    // The rest found their loss before its cause, so the line of the loss could not name it.
    const [key] = forced.keys();
    const others = forced.size > 1 ? ` (and that of ${forced.size - 1} more locks)` : '';
    if (key !== undefined) this.callbacks.warn(`Lock ${quote(key)}: ${FORCED}${others}`);
  }

  private async readOthers(): Promise<void> {
    const reports = parseReports(await this.board.read('waits')).filter(isFresh);
    if (this.stopped) return;
    this.awaitedElsewhere = reports.flatMap(({ waits }) => waits.groups.map(({ key }) => key));
    this.deadlocks.check(reports);
  }

  private turnOff({ message }: StoreError): void {
    this.stop();
    this.callbacks.warn(
      `Reports of who holds and who waits are turned off, and with them the search for deadlocks. ${message}. ` +
        'Locks work as before. Grant the documented ACL, or set reports: false.',
    );
  }
}

/** How long the store may keep the hold if this process freezes, perhaps just after one more renewal. */
function lifeOf(hold: Hold, now: number): number {
  const renewed = hold.renewed ? hold.watchdogTimeout + Math.min(hold.maxBlockTime, LONGEST_BLOCK) : 0;
  return Math.max(hold.expiresAt - now, renewed);
}
