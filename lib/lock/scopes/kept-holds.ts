import { RULES } from '../../common/mode.js';
import type { Renewal } from '../../watchdog/thread-lease.js';
import type { Hold } from '../../watchdog/hold.js';
import type { Call, LockContext } from '../call.js';
import { closeEntries, HoldEntry } from '../hold-entry.js';
import type { Request } from '../observer.js';
import type { CallOptions } from '../options.js';
import { warnIfInTransaction } from './transaction-check.js';

/** What a scope keeps of one service's locks, and its calls that have no answer yet. */
export class KeptHolds {
  readonly byHold = new Map<Hold, KeptHold>();
  private readonly byKey = new Map<string, KeptHold>();
  private readonly pending = new Map<string, Set<Call>>();
  /** A key for each name of the locks that were taken, and not just re-entered. */
  private readonly taken = new Map<string | undefined, string>();

  constructor(
    private readonly context: LockContext,
    private readonly Kept: typeof KeptHold,
  ) {}

  get holding(): boolean {
    for (const hold of this.byHold.keys()) if (hold.alive) return true;
    return false;
  }

  *entries(): Iterable<HoldEntry> {
    for (const kept of this.byHold.values()) yield* kept.entries;
  }

  expect(call: Call, { keys }: Request): void {
    for (const key of keys) this.pending.set(key, (this.pending.get(key) ?? new Set()).add(call));
  }

  forget(call: Call, { keys }: Request): void {
    for (const key of keys) {
      const calls = this.pending.get(key);
      if (calls?.delete(call) && calls.size === 0) this.pending.delete(key);
    }
  }

  wayInto(key: string, around: HoldEntry | undefined): HoldEntry | undefined {
    if (!around) return this.byKey.get(key)?.entries[0];
    const own = this.byHold.get(around.hold)?.entries[0];
    // The scope has the turn of a lock that is around it, and would keep a call that asked there waiting.
    return own && !around.isWithin(own) ? own : around;
  }

  /** Adds the calls that still wait for the entry's key to `overtaken`. */
  keep(entry: HoldEntry, { options }: Request, reentered: boolean, overtaken: Set<Call>): KeptHold {
    const { hold } = entry;
    const { key } = hold.claim;
    let kept = this.byHold.get(hold);
    if (!kept) {
      this.byHold.set(hold, (kept = new this.Kept(entry, options)));
      if (!this.byKey.has(key)) this.byKey.set(key, kept);
      if (!reentered) this.taken.set(options.name, key);
      for (const call of this.pending.get(key) ?? []) overtaken.add(call);
    }
    kept.onCallBegan(options);
    return kept;
  }

  /** Gives the entries to close. From here on, no call finds a way into these holds through the scope. */
  giveUp(holds: readonly Hold[] = [...this.byHold.keys()]): HoldEntry[] {
    return holds.flatMap((hold) => {
      const kept = this.byHold.get(hold);
      this.byHold.delete(hold);
      if (this.byKey.get(hold.claim.key) === kept) this.byKey.delete(hold.claim.key);
      return kept?.entries ?? [];
    });
  }

  checkTransaction(): void {
    for (const [name, key] of this.taken) warnIfInTransaction(this.context, name, key);
  }
}

/** A scope's share in one hold. It asks of the hold what the scope's calls have asked, with an entry for each need. */
export class KeptHold {
  /** The scope's calls take turns in the first. */
  readonly entries: [HoldEntry, ...HoldEntry[]];
  private writes: boolean;
  protected watchdogTimeout: number;
  protected maxBlockTime: number;

  constructor(first: HoldEntry, options: CallOptions) {
    this.entries = [first.enclose(options)];
    this.writes = RULES[options.mode].writes;
    this.watchdogTimeout = this.wishOf(options, 'watchdogTimeout');
    this.maxBlockTime = this.wishOf(options, 'maxBlockTime');
  }

  onCallBegan(options: CallOptions): void {
    this.add(options);
  }

  protected add(options: CallOptions): void {
    const { writes } = RULES[options.mode];
    const watchdogTimeout = this.wishOf(options, 'watchdogTimeout');
    const maxBlockTime = this.wishOf(options, 'maxBlockTime');
    const renewsEnough = watchdogTimeout <= this.watchdogTimeout && maxBlockTime <= this.maxBlockTime;
    if ((this.writes || !writes) && renewsEnough) return;
    this.entries.push(new HoldEntry(this.entries[0].hold, options));
    this.writes ||= writes;
    this.watchdogTimeout = Math.max(this.watchdogTimeout, watchdogTimeout);
    this.maxBlockTime = Math.max(this.maxBlockTime, maxBlockTime);
  }

  private wishOf(options: CallOptions, name: keyof Renewal): number {
    return options.leaseTime === undefined ? this.entries[0].hold.wishOf(options, name) : 0;
  }
}

/** A transaction's share. A call's `leaseTime` and `maxHoldTime` rule while it runs, and the watchdog in between. */
export class TransactionHold extends KeptHold {
  private calls = 0;

  constructor(first: HoldEntry, options: CallOptions) {
    super(first, { ...options, leaseTime: 0, maxHoldTime: Infinity });
  }

  override onCallBegan({ leaseTime }: CallOptions): void {
    this.calls++;
    if (leaseTime === undefined) return;
    closeEntries(this.entries.splice(1), () => {});
    this.watchdogTimeout = this.maxBlockTime = 0;
  }

  onCallEnding(options: CallOptions): void {
    const { hold } = this.entries[0];
    if (--this.calls > 0 || !hold.alive) return;
    const { renewed } = hold;
    this.add({ ...options, leaseTime: undefined, maxHoldTime: Infinity });
    // What is left of a `leaseTime` may not reach the next renewal.
    if (!renewed) hold.verify();
  }
}
