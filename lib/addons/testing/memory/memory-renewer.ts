import type { BackgroundRenewer } from '../../../watchdog/background-renewer.js';
import { fakeable } from '../../../common/clock.js';
import type { Claim } from '../../../store/lock-store.js';
import type { MemoryStore } from './memory-store.js';
import {
  type ThreadLease,
  type RenewalResult,
  type RenewalTerms,
  latestThreadExpiry,
} from '../../../watchdog/thread-lease.js';
import { deadlineOf, renewalInterval } from '../../../watchdog/lease.js';

/**
 * `maxBlockTime` without a thread. The store in memory stands still with its callers, so it is enough to make up for
 * the missed renewals before anyone looks at the key.
 */
export class MemoryRenewer implements BackgroundRenewer {
  readonly startup = undefined;
  private readonly byKey = new Map<string, Set<MemoryLease>>();

  constructor(private readonly store: MemoryStore) {
    store.beforeChange = (key) => this.byKey.get(key)?.forEach((lease) => lease.catchUp());
  }

  addLease(claim: Claim): ThreadLease {
    const leases = this.byKey.get(claim.key) ?? new Set();
    const lease: MemoryLease = new MemoryLease(this.store, claim, () => {
      if (leases.delete(lease) && leases.size === 0) this.byKey.delete(claim.key);
    });
    this.byKey.set(claim.key, leases.add(lease));
    return lease;
  }

  close(): void {}
}

class MemoryLease implements ThreadLease {
  private terms: RenewalTerms | undefined;
  /** The hold's own renewal is due by then, and only a block keeps it from coming. */
  private dueAt = Infinity;
  private latest: RenewalResult | undefined;

  constructor(
    private readonly store: MemoryStore,
    private readonly claim: Claim,
    readonly end: () => void,
  ) {}

  update(terms: RenewalTerms): void {
    this.terms = terms;
    this.dueAt = terms.maxBlockTime > 0 ? fakeable.now() + renewalInterval(terms.watchdogTimeout) : Infinity;
  }

  takeResult(): RenewalResult | undefined {
    this.catchUp();
    const { latest } = this;
    this.latest = undefined;
    return latest;
  }

  afterRenewal(done: () => void): void {
    done();
  }

  catchUp(): void {
    const { terms, dueAt, store, claim } = this;
    const time = fakeable.now();
    if (!terms || !store.available || time < dueAt + renewalInterval(terms.watchdogTimeout)) return;
    const expiresAt = Math.min(time + terms.watchdogTimeout, latestThreadExpiry(terms, dueAt));
    const lease = Math.min(terms.watchdogTimeout, expiresAt - dueAt);
    if (expiresAt <= terms.expiresAt) return;
    const held = expiresAt <= time || store.prolongUnseen(claim, expiresAt - time);
    this.latest = held
      ? { expiresAt, deadline: deadlineOf(expiresAt - lease, lease), missing: false }
      : { ...terms, missing: true };
  }
}
