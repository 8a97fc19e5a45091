import { fakeable } from '../../../common/clock.js';
import { isStrict, type LockMode, RULES, type Share, weightOf } from '../../../common/mode.js';
import {
  type AcquireAnswer,
  GRANTED,
  NOT_HELD,
  RELEASED,
  type ReleaseAnswer,
} from '../../../store/answers.js';
import type { Attempt, Claim, Depth, LockInfo } from '../../../store/lock-store.js';
import { StoreError } from '../../../store/store-error.js';

const { now } = fakeable;

interface Holder {
  mode: LockMode;
  permits: number;
  share: Share | undefined;
  count: number;
  expiresAt: number;
}

const POLL_HINT = 1000;

/** One key of the memory store. It follows the Lua scripts, but waiters cannot die and there is no process queue. */
export class MemoryLock {
  private readonly holders = new Map<string, Holder>();
  private readonly fairQueue = new Set<string>();
  private readonly writers = new Set<string>();
  private readonly readers = new Set<string>();
  private readonly invited = new Set<string>();

  get idle(): boolean {
    return (
      this.live().size + this.fairQueue.size + this.writers.size + this.readers.size + this.invited.size === 0
    );
  }

  holds(owner: string): boolean {
    return this.live().has(owner);
  }

  modeOf(owner: string): LockMode | undefined {
    return this.live().get(owner)?.mode;
  }

  /** Answers as `LockStore.acquire` does, but for the token. */
  acquire(attempt: Attempt): AcquireAnswer {
    const { claim, lease, waits } = attempt;
    const { owner, mode, permits, share } = claim;
    if (!this.holds(owner) && this.room(attempt) < weightOf(claim)) {
      if (waits) this.queueOf(mode)?.add(owner);
      let soonest = POLL_HINT;
      for (const { expiresAt } of this.holders.values()) soonest = Math.min(soonest, expiresAt - now());
      return { type: 'busy', retryIn: Math.max(Math.ceil(soonest), 1) };
    }
    this.stopWaiting(claim);
    this.holders.set(owner, { mode, permits, share, count: 1, expiresAt: now() + lease });
    return RULES[mode].counted ? { type: 'granted', room: permits - this.inUse } : GRANTED;
  }

  update(owner: string, { writes, reads }: Depth, lease: number): 'gone' | 'held' | 'downgraded' {
    const holder = this.live().get(owner);
    if (!holder) return 'gone';
    holder.count = writes + reads;
    holder.expiresAt = Math.max(holder.expiresAt, now() + lease);
    if (holder.mode !== 'write' || writes > 0) return 'held';
    holder.mode = 'read';
    return 'downgraded';
  }

  release(claim: Claim, keep: number): ReleaseAnswer {
    this.stopWaiting(claim);
    const holder = this.live().get(claim.owner);
    if (!holder) return NOT_HELD;
    holder.expiresAt = Math.min(holder.expiresAt, now() + keep);
    if (holder.mode === 'write' && keep === 0) {
      for (const reader of this.readers) this.invited.add(reader);
      this.readers.clear();
    }
    return RELEASED;
  }

  /** Gives the time that the next owner has, or undefined if neither holds it. */
  transfer(from: string, to: string, lease: number): number | undefined {
    const holder = this.live().get(from);
    if (holder && !this.holders.has(to)) {
      this.holders.delete(from);
      this.holders.set(to, { ...holder, count: 1, expiresAt: now() + lease });
    }
    const next = this.holders.get(to);
    return next && next.expiresAt - now();
  }

  prolong(owner: string, lease: number): boolean {
    const holder = this.holders.get(owner);
    if (holder) holder.expiresAt = Math.max(holder.expiresAt, now() + lease);
    return holder !== undefined;
  }

  /** The fair waiter whose turn has come. */
  get due(): string[] {
    const [first] = this.live().size === 0 ? this.fairQueue : [];
    return first ? [first] : [];
  }

  evict(): void {
    this.holders.clear();
  }

  describe(key: string): LockInfo | null {
    const holders = [...this.live()];
    if (!holders[0]) return null;
    const expiresAt = holders.reduce((latest, [, holder]) => Math.max(latest, holder.expiresAt), 0);
    return {
      key,
      mode: holders[0][1].mode,
      ttl: Math.ceil(expiresAt - now()),
      holders: holders.map(([owner, { count }]) => ({ owner, count })),
    };
  }

  private get inUse(): number {
    return [...this.holders.values()].reduce((sum, holder) => sum + weightOf(holder), 0);
  }

  private room(attempt: Attempt): number {
    const { mode, permits } = attempt.claim;
    if (!this.admits(attempt)) return 0;
    return RULES[mode].counted ? permits - this.inUse : 1;
  }

  private admits({ claim, follows }: Attempt): boolean {
    const { owner, mode, permits } = claim;
    const [holder] = this.holders.values();
    if (holder && (holder.mode !== mode || RULES[mode].sole)) return false;
    switch (mode) {
      case 'exclusive':
        return true;
      case 'fair': {
        const [first = owner] = this.fairQueue;
        return first === owner;
      }
      case 'write':
        return this.invited.size === 0;
      case 'read':
        return follows || this.invited.has(owner) || this.writers.size === 0;
      case 'semaphore':
        for (const other of this.holders.values()) {
          if (other.permits !== permits && (isStrict(other) || isStrict(claim)))
            throw StoreError.otherPermits(other.permits);
        }
        return true;
    }
  }

  private queueOf(mode: LockMode): Set<string> | undefined {
    return { fair: this.fairQueue, write: this.writers, read: this.readers }[mode as string];
  }

  private stopWaiting({ owner, mode }: Claim): void {
    this.queueOf(mode)?.delete(owner);
    this.invited.delete(owner);
  }

  private live(): Map<string, Holder> {
    const time = now();
    for (const [owner, { expiresAt }] of this.holders) if (expiresAt <= time) this.holders.delete(owner);
    return this.holders;
  }
}
