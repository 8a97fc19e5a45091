import { randomBytes } from 'node:crypto';
import { ChurnMap } from '../../common/churn-map.js';
import { RULES } from '../../common/mode.js';
import type { Scheduler } from '../../common/timer.js';
import type { ReleaseAnswer } from '../../store/answers.js';
import type { Claim, LockStore, Reply } from '../../store/lock-store.js';
import type { Hold } from '../../watchdog/hold.js';
import type { Holds } from '../../watchdog/holds.js';
import { FairQueuePlaces } from './fair-queue-places.js';
import { WaitQueue } from './wait-queue.js';

/** The wait queues of this process. One exists only while a call is in it. */
export class WaitQueues {
  /** This process's name in the queues of processes that Redis keeps. */
  readonly process = randomBytes(6).toString('hex');
  /** Those of the default mode are named by their key alone, which is cheaper. */
  private readonly plain = new ChurnMap<string, WaitQueue>();
  private readonly others = new ChurnMap<string, WaitQueue>();
  private readonly places = new Map<string, FairQueuePlaces>();
  /** How many calls are known to wait for each key, in any mode. */
  private readonly waiting = new ChurnMap<string, number>();
  /** Keys that were released lately. A caller in a loop has no queue between its calls, but may be contended. */
  private readonly released = new RecentKeys();

  constructor(
    readonly store: LockStore,
    readonly wheel: Scheduler,
    readonly holds: Holds,
    /** Redisson waits in no queue of ours, so it gets a lock only if this process leaves it free. */
    readonly sharedWithRedisson: boolean,
  ) {}

  find(claim: Claim): WaitQueue | undefined {
    return this.mapOf(claim).get(nameOf(claim));
  }

  for(claim: Claim): WaitQueue {
    let queue = this.find(claim);
    if (queue) return queue;
    this.mapOf(claim).set(nameOf(claim), (queue = new WaitQueue(this, claim)));
    if (RULES[claim.mode].queued !== 'each') return queue;
    if (!this.places.has(claim.key))
      this.places.set(claim.key, new FairQueuePlaces(claim.key, this.store, this.wheel));
    this.places.get(claim.key)!.add(claim.owner, queue);
    return queue;
  }

  onEmpty(claim: Claim): void {
    this.mapOf(claim).delete(nameOf(claim));
    const places = RULES[claim.mode].queued === 'each' ? this.places.get(claim.key) : undefined;
    places?.remove(claim.owner);
    if (places?.empty) this.places.delete(claim.key);
  }

  waitersFor(key: string): number {
    return this.waiting.size === 0 ? 0 : (this.waiting.get(key) ?? 0);
  }

  countWaiter(key: string, by: 1 | -1): void {
    const count = this.waitersFor(key) + by;
    if (count > 0) this.waiting.set(key, count);
    else this.waiting.delete(key);
  }

  mayBeContended({ key, mode }: Claim): boolean {
    const { takesTurns } = RULES[mode];
    return takesTurns === 'if-contended' ? this.released.has(key) : takesTurns === 'always';
  }

  release(hold: Hold, keep: number, reply: Reply<ReleaseAnswer>): void {
    const { claim } = hold;
    const { handsOver, takesTurns } = RULES[claim.mode];
    if (takesTurns === 'if-contended') this.released.add(claim.key);
    const queue = handsOver ? this.find(claim) : undefined;
    if (queue) queue.release(hold, keep, reply);
    else this.store.release(claim, keep, reply);
  }

  onFreed(claim: Claim): void {
    const plain = this.plain.get(claim.key);
    const own = RULES[claim.mode].handsOver ? this.find(claim) : plain;
    plain?.onFreed();
    if (own !== plain && !own?.racesRedisson) own?.onFreed();
  }

  private mapOf({ mode }: Claim): ChurnMap<string, WaitQueue> {
    return mode === 'exclusive' ? this.plain : this.others;
  }
}

function nameOf({ key, owner, mode, permits }: Claim): string {
  // A fair waiter has its own place in Redis, and so a queue to itself.
  return mode === 'exclusive' ? key : `${mode} ${RULES[mode].queued === 'each' ? owner : permits} ${key}`;
}

const SLOTS = 4096;
const MOST_CHARACTERS = 64;

/** Roughly, the keys that were added last. It keeps only hashes, as a set of keys would cost every lock more. */
export class RecentKeys {
  private readonly hashes = new Int32Array(SLOTS);

  add(key: string): void {
    const hash = hashOf(key);
    this.hashes[(hash >>> 16) % SLOTS] = hash;
  }

  has(key: string): boolean {
    const hash = hashOf(key);
    return this.hashes[(hash >>> 16) % SLOTS] === hash;
  }
}

function hashOf(key: string): number {
  let hash = key.length;
  const step = Math.ceil(key.length / MOST_CHARACTERS);
  for (let at = key.length - 1; at >= 0; at -= step) hash = Math.imul(hash ^ key.charCodeAt(at), 0x9e3779b1);
  return hash;
}
