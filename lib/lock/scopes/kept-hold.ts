import { closeEntries, HoldEntry } from '../hold-entry.js';
import type { CallOptions } from '../options.js';
import { RULES } from '../../common/mode.js';
import type { Renewal } from '../../watchdog/thread-lease.js';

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
