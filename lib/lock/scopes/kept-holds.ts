import type { Applicant } from '../enclosure.js';
import type { HoldEntry } from '../hold-entry.js';
import type { Request } from '../observer.js';
import { type TransactionContext, warnIfInTransaction } from '../transaction-check.js';
import type { Hold } from '../../watchdog/hold.js';
import type { KeptHold } from './kept-hold.js';

/** What a scope keeps of one service's locks, and its calls that have no answer yet. */
export class KeptHolds {
  readonly byHold = new Map<Hold, KeptHold>();
  private readonly byKey = new Map<string, KeptHold>();
  private readonly applicants = new Map<string, Set<Applicant>>();
  /** A key for each name of the locks that were taken, and not just re-entered. */
  private readonly taken = new Map<string | undefined, string>();

  constructor(
    private readonly context: TransactionContext,
    private readonly Kept: typeof KeptHold,
  ) {}

  get holding(): boolean {
    for (const hold of this.byHold.keys()) if (hold.alive) return true;
    return false;
  }

  *entries(): Iterable<HoldEntry> {
    for (const kept of this.byHold.values()) yield* kept.entries;
  }

  expect(call: Applicant, { keys }: Request): void {
    for (const key of keys) this.applicants.set(key, (this.applicants.get(key) ?? new Set()).add(call));
  }

  forget(call: Applicant, { keys }: Request): void {
    for (const key of keys) {
      const calls = this.applicants.get(key);
      if (calls?.delete(call) && calls.size === 0) this.applicants.delete(key);
    }
  }

  wayInto(key: string, around: HoldEntry | undefined): HoldEntry | undefined {
    if (!around) return this.byKey.get(key)?.entries[0];
    const own = this.byHold.get(around.hold)?.entries[0];
    // The scope has the turn of a lock that is around it, and would keep a call that asked there waiting.
    return own && !around.isWithin(own) ? own : around;
  }

  /** Adds the calls that still wait for the entry's key to `overtaken`. */
  keep(entry: HoldEntry, { options }: Request, reentered: boolean, overtaken: Set<Applicant>): KeptHold {
    const { hold } = entry;
    const { key } = hold.claim;
    let kept = this.byHold.get(hold);
    if (!kept) {
      this.byHold.set(hold, (kept = new this.Kept(entry, options)));
      if (!this.byKey.has(key)) this.byKey.set(key, kept);
      if (!reentered) this.taken.set(options.name, key);
      for (const call of this.applicants.get(key) ?? []) overtaken.add(call);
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
