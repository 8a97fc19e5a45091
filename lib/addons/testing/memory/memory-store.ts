import {
  type AcquireAnswer,
  type Failed,
  type FenceAnswer,
  GRANTED,
  type Granted,
  type HandOverAnswer,
  HELD,
  type ListAnswer,
  NOT_HELD,
  type ParkAnswer,
  type PlacesAnswer,
  type RedeemAnswer,
  type ReleaseAnswer,
  type UpdateAnswer,
} from '../../../store/answers.js';
import type {
  Attempt,
  Claim,
  Depth,
  Holder,
  LockDirectory,
  ListOptions,
  LockInfo,
  LockStore,
  Purpose,
  Reach,
  Reply,
  Watch,
  WatchListener,
} from '../../../store/lock-store.js';
import { StoreError } from '../../../store/store-error.js';
import { MemoryBoard } from './memory-board.js';
import { MemoryLock } from './memory-lock.js';

/** A store for tests. It uses promises and the clock but no timers, so fake timers do not stall it. */
export class MemoryStore implements LockStore, LockDirectory, Reach {
  readonly directory: LockDirectory = this;
  readonly board: MemoryBoard = new MemoryBoard(this);
  readonly reach: Reach = this;
  holder: Holder | undefined;
  available = true;
  beforeChange: ((key: string) => void) | undefined;
  private readonly locks = new Map<string, MemoryLock>();
  private readonly listeners = new Map<string, Set<WatchListener>>();
  private lastToken = 0;

  get troubled(): boolean {
    return !this.available;
  }

  // Refused rather than transient, so that a test need not sit out `waitTime`.
  outageAt(): StoreError | undefined {
    if (this.available) return undefined;
    return new StoreError('the test has made the store unavailable', 'refused', false, undefined, true);
  }

  open(): void {}

  close(): void {}

  acquire(attempt: Attempt, reply: Reply<AcquireAnswer>): void {
    this.runOn(attempt.claim.key, reply, (lock) => this.grant(lock, attempt));
  }

  together(): boolean {
    return true;
  }

  acquireAll(attempts: Attempt[], reply: Reply<ListAnswer>): void {
    this.run(reply, (): ListAnswer => {
      const grants: Granted[] = [];
      for (const attempt of attempts) {
        const answer = this.change(attempt.claim.key, (lock) => this.grant(lock, attempt));
        if (answer.type === 'busy') return { type: 'granted', grants, busy: answer, unsure: false };
        if (answer.type === 'granted') grants.push(answer);
      }
      return { type: 'granted', grants, busy: undefined, unsure: false };
    });
  }

  keepPlaces(key: string, _owners: string[], reply: Reply<PlacesAnswer>): void {
    this.runOn(key, reply, ({ due }) => ({ type: 'kept', due }) as const);
  }

  // Replicas of the test kit are equally near, so the store keeps no process queue.
  leaveProcessQueue(): void {}

  handOver(from: Claim, to: Attempt, reply: Reply<HandOverAnswer>): void {
    this.runOn(from.key, reply, (lock) => {
      if (lock.release(from, 0) === NOT_HELD && !lock.holds(to.claim.owner)) return NOT_HELD;
      const answer = this.grant(lock, to);
      if (answer.type === 'busy') this.announce(from.key);
      return answer;
    });
  }

  // There is no round trip to save, and under fake timers a grant would stay fresh for ever.
  allowsPassOn(): boolean {
    return false;
  }

  update(
    { key, owner }: Claim,
    depth: Depth,
    lease: number,
    purpose: Purpose,
    reply: Reply<UpdateAnswer>,
  ): void {
    const action = (lock: MemoryLock): UpdateAnswer => {
      const outcome = lock.update(owner, depth, lease);
      if (outcome === 'downgraded') this.announce(key);
      return outcome === 'gone' ? NOT_HELD : HELD;
    };
    // At once, as no promise settles while a test advances fake timers synchronously.
    if (purpose === 'renewal' && this.available) reply(this.change(key, action));
    else this.runOn(key, reply, action);
  }

  fence({ key, owner, mode }: Claim, reply: Reply<FenceAnswer>): void {
    this.runOn(key, reply, (lock) => (lock.modeOf(owner) === mode ? this.drawToken() : NOT_HELD));
  }

  // It reports no listeners, as making way for them would need a timer.
  release(claim: Claim, keep: number, reply: Reply<ReleaseAnswer>): void {
    this.runOn(claim.key, reply, (lock) => {
      this.announce(claim.key);
      return lock.release(claim, keep);
    });
  }

  park({ key, owner }: Claim, to: string, lease: number, reply: Reply<ParkAnswer>): void {
    this.runOn(key, reply, (lock): ParkAnswer => {
      const left = lock.transfer(owner, to, lease);
      return left === undefined ? NOT_HELD : { type: 'held', left };
    });
  }

  redeem(from: string, { claim, lease, fencing }: Attempt, reply: Reply<RedeemAnswer>): void {
    this.runOn(claim.key, reply, (lock) => {
      if (lock.transfer(from, claim.owner, lease) === undefined) return NOT_HELD;
      lock.prolong(claim.owner, lease);
      return fencing ? this.drawToken() : GRANTED;
    });
  }

  watch({ key }: Claim, listener: WatchListener): Watch {
    const listeners = this.listeners.get(key) ?? new Set();
    this.listeners.set(key, listeners.add(listener));
    void Promise.resolve().then(() => listeners.has(listener) && listener.onMaybeFree());
    return {
      live: true,
      open: () => {},
      close: () => {
        listeners.delete(listener);
        if (listeners.size === 0) this.listeners.delete(key);
      },
    };
  }

  async inspect(key: string): Promise<LockInfo | null> {
    this.assertAvailable();
    return this.change(key, (lock) => lock.describe(key));
  }

  async *list(prefix: string, { containing = '' }: ListOptions = {}): AsyncIterable<LockInfo> {
    this.assertAvailable();
    for (const key of [...this.locks.keys()]) {
      const info =
        key.startsWith(prefix) && key.includes(containing, prefix.length) && (await this.inspect(key));
      if (info) yield info;
    }
  }

  async evict({ key, holders }: LockInfo): Promise<boolean> {
    this.assertAvailable();
    const held = this.change(key, (lock) => holders.some(({ owner }) => lock.holds(owner)));
    if (held) this.clear(key);
    return held;
  }

  async evictHolder({ key, mode }: LockInfo, owner: string): Promise<boolean> {
    this.assertAvailable();
    this.announce(key);
    return this.change(key, (lock) => lock.release({ key, owner, mode, permits: 0 }, 0)) !== NOT_HELD;
  }

  /** Frees the key at once, even while the store is unavailable. */
  clear(key: string): void {
    this.change(key, (lock) => lock.evict());
    this.announce(key);
  }

  /** Reads or changes a key at once, even while the store is unavailable. */
  change<T>(key: string, action: (lock: MemoryLock) => T): T {
    this.beforeChange?.(key);
    const lock = this.locks.get(key) ?? new MemoryLock();
    const result = action(lock);
    if (lock.idle) this.locks.delete(key);
    else this.locks.set(key, lock);
    return result;
  }

  /** Also for a hold whose time is up, if nobody has looked at the key since. */
  prolongUnseen({ key, owner }: Claim, lease: number): boolean {
    return this.locks.get(key)?.prolong(owner, lease) ?? false;
  }

  announce(key: string): void {
    void Promise.resolve().then(() => {
      for (const listener of [...(this.listeners.get(key) ?? [])]) listener.onRelease();
    });
  }

  private grant(lock: MemoryLock, attempt: Attempt): AcquireAnswer {
    const answer = lock.acquire(attempt);
    return answer.type === 'granted' && attempt.fencing ? this.drawToken() : answer;
  }

  private drawToken(): Granted {
    return { type: 'granted', token: ++this.lastToken };
  }

  private runOn<A>(
    key: string,
    reply: Reply<A | Failed>,
    action: (lock: MemoryLock) => NoInfer<A> | Failed,
  ): void {
    this.run(reply, () => this.change(key, action));
  }

  private run<A>(reply: Reply<A | Failed>, action: () => NoInfer<A> | Failed): void {
    new Promise<A | Failed>((resolve) => {
      this.assertAvailable();
      resolve(action());
    }).then(reply, (error: StoreError) => reply({ type: 'failed', error }));
  }

  private assertAvailable(): void {
    if (!this.available) throw this.outageAt();
  }
}
