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
