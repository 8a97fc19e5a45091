import { slotOf, tagFor } from './key-slot.js';

/** `slots`: one address that refuses a script with keys of different slots. Its channels are not sharded. */
export type Placement = 'anywhere' | 'slots' | 'cluster';

const HAS_HASH_TAG = /^[^{]*\{[^}]+\}/;

/** The names of a lock's keys and channels. They are a stored format: other releases and Redisson rely on them. */
export class KeyNames {
  constructor(
    readonly prefix: string,
    private readonly placement: Placement,
  ) {}

  lock(key: string): string {
    return this.prefix + key;
  }

  channel(lock: string): string {
    return `redisson_lock__channel:${tagged(lock, this.placement === 'cluster')}`;
  }

  readWriteChannel(lock: string): string {
    return `redisson_rwlock:${tagged(lock, this.placement === 'cluster')}`;
  }

  tokenCounter(lock: string): string {
    return `redisson_lock_token:${this.tagged(lock)}`;
  }

  /** The processes that wait for the lock. Each mode has its own, as modes do not hear each other's releases. */
  processQueue(lock: string, mode: string): string {
    return `redisson_lock_turns_${mode}:${this.tagged(lock)}`;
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

  /** The hash that lists the lock's holders where Redis can evict. It is shared by all locks of a server or slot. */
  witness(lock: string): string {
    // A prefix with a hash tag puts it in the slot of all its locks, however the server is named.
    const single = this.placement === 'anywhere' || HAS_HASH_TAG.test(this.prefix);
    return `redisson_lock_witness:${single ? '' : `{${tagFor(slotOf(lock))}}`}${this.prefix}`;
  }

  /** One of the hashes in which all processes of this prefix keep their reports. */
  reports(part: string): string {
    return `redisson_lock_reports:${this.tagged(this.lock('reports'))}:${part}`;
  }

  private tagged(lock: string): string {
    return tagged(lock, this.placement !== 'anywhere');
  }
}

/** The roster of a master. On a Cluster that is in one of its slots. */
export function rosterKey(prefix: string, slot: number | undefined): string {
  return `redisson_lock_roster:${slot === undefined ? '' : `{${tagFor(slot)}}`}${prefix}`;
}

/** The lock's name as other names are built on it. With `inSlot`, those stay in its slot whatever braces it has. */
function tagged(lock: string, inSlot: boolean): string {
  const open = lock.indexOf('{');
  if (inSlot) {
    // Redisson's rule sends names such as `a{b`, `a{}b` and `a}b` to another slot, so they get a tag of ours.
    const odd = open < 0 ? lock.includes('}') : lock.indexOf('}', open) <= open + 1;
    if (odd) return `{${tagFor(slotOf(lock))}}${lock}`;
  }
  return open < 0 ? `{${lock}}` : lock;
}
