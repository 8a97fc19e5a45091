import type { BackgroundRenewer } from '../../../watchdog/background-renewer.js';
import { fakeable } from '../../../common/clock.js';
import type { Claim } from '../../../store/lock-store.js';
import type { MemoryStore } from './memory-store.js';
import { type Cover, type Expiry, type Orders, reachOf } from '../../../watchdog/cover.js';
import { deadlineOf } from '../../../watchdog/lease.js';

/**
 * `maxBlockTime` without a thread. The store in memory stands still with its callers, so it is enough to make up for
 * the missed renewals before anyone looks at the key.
 */
export class MemoryRenewer implements BackgroundRenewer {
  private readonly byKey = new Map<string, Set<MemoryCover>>();

  constructor(private readonly store: MemoryStore) {
    store.beforeChange = (key) => this.byKey.get(key)?.forEach((cover) => cover.catchUp());
  }

  waitFor(): undefined {}

  cover(claim: Claim): Cover {
    const covers = this.byKey.get(claim.key) ?? new Set();
    const cover: MemoryCover = new MemoryCover(this.store, claim, () => {
      if (covers.delete(cover) && covers.size === 0) this.byKey.delete(claim.key);
    });
    this.byKey.set(claim.key, covers.add(cover));
    return cover;
  }

  close(): void {}
}

class MemoryCover implements Cover {
  private orders: Orders | undefined;
  /** The hold's own renewal is due by then, and only a block keeps it from coming. */
  private dueAt = Infinity;
  private latest: Expiry | 'removed' | undefined;

  constructor(
    private readonly store: MemoryStore,
    private readonly claim: Claim,
    readonly end: () => void,
  ) {}

  instruct(orders: Orders): void {
    this.orders = orders;
    this.dueAt = orders.maxBlockTime > 0 ? fakeable.now() + orders.watchdogTimeout / 3 : Infinity;
  }

  news(): Expiry | 'removed' | undefined {
    this.catchUp();
    const { latest } = this;
    this.latest = undefined;
    return latest;
  }

  afterRenewal(done: () => void): void {
    done();
  }

  catchUp(): void {
    const { orders, dueAt, store, claim } = this;
    const time = fakeable.now();
    if (!orders || !store.available || time < dueAt + orders.watchdogTimeout / 3) return;
    const expiresAt = Math.min(time + orders.watchdogTimeout, reachOf(orders, dueAt));
    const lease = Math.min(orders.watchdogTimeout, expiresAt - dueAt);
    if (expiresAt <= orders.expiresAt) return;
    const held = expiresAt <= time || store.prolongUnseen(claim, expiresAt - time);
    this.latest = held ? { expiresAt, deadline: deadlineOf(expiresAt - lease, lease) } : 'removed';
  }
}
