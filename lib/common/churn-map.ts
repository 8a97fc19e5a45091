const DELETIONS_PER_COPY = 32;
const LARGEST_TO_COPY = 2048;

/**
 * A map whose entries come and go at a high rate. V8 links each table that a `Map` has outgrown to the next, so one
 * that has reached the old generation keeps every later entry alive until a full collection. A fresh copy cuts the chain.
 */
export class ChurnMap<K, V> {
  private map = new Map<K, V>();
  private deletions = 0;

  get size(): number {
    return this.map.size;
  }

  get(key: K): V | undefined {
    return this.map.get(key);
  }

  set(key: K, value: V): void {
    this.map.set(key, value);
  }

  delete(key: K): void {
    this.map.delete(key);
    if (++this.deletions < DELETIONS_PER_COPY + this.map.size * 4) return;
    this.deletions = 0;
    if (this.map.size <= LARGEST_TO_COPY) this.map = new Map(this.map);
  }

  values(): Iterable<V> {
    return this.map.values();
  }
}
