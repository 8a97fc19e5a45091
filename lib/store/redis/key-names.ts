import { slotOf } from './key-slot.js';

/** The names of a lock's keys and channels. They are a stored format: other releases and Redisson rely on them. */
export class KeyNames {
  private readonly tagsBySlot = new Map<number, string>();

  constructor(
    readonly prefix: string,
    private readonly clustered: boolean,
  ) {}

  lock(key: string): string {
    return this.prefix + key;
  }

  channel(lock: string): string {
    return `redisson_lock__channel:${this.tagged(lock)}`;
  }

  readWriteChannel(lock: string): string {
    return `redisson_rwlock:${this.tagged(lock)}`;
  }

  tokenCounter(lock: string): string {
    return `redisson_lock_token:${this.tagged(lock)}`;
  }

  /** The lock, its queue and the waiters' deadlines. */
  fairKeys(lock: string): string[] {
    const tagged = this.tagged(lock);
    return [lock, `redisson_lock_queue:${tagged}`, `redisson_lock_timeout:${tagged}`];
  }

  /** The lock, and its waiting writers, waiting readers and invited readers. */
  readWriteKeys(lock: string): string[] {
    const tagged = this.tagged(lock);
    return [lock, `lock_writers:${tagged}`, `lock_readers:${tagged}`, `lock_invited:${tagged}`];
  }

  /** The start of the keys that carry the lease of each read. */
  readScope(lock: string): string {
    return `${this.tagged(lock)}:`;
  }

  /** The lock's name in a form that keeps any name built on it in the lock's Cluster slot. */
  private tagged(lock: string): string {
    const open = lock.indexOf('{');
    if (this.clustered) {
      // Redisson's rule sends names such as `a{b`, `a{}b` and `a}b` to another slot, so they get a tag of ours.
      const odd = open < 0 ? lock.includes('}') : lock.indexOf('}', open) <= open + 1;
      if (odd) return `{${this.tagFor(slotOf(lock))}}${lock}`;
    }
    return open < 0 ? `{${lock}}` : lock;
  }

  /** The smallest whole number that hashes to the slot. */
  private tagFor(slot: number): string {
    let tag = this.tagsBySlot.get(slot);
    for (let number = 0; tag === undefined; number++) {
      if (slotOf(String(number)) === slot) this.tagsBySlot.set(slot, (tag = String(number)));
    }
    return tag;
  }
}
