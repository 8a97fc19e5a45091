import type { Place } from './roster.js';

export interface Shard<T> extends Place {
  /** What stood for it before. */
  readonly former: T | undefined;
}

/**
 * The masters among the `owners` of all slots. A shard is known by its slots, as its address changes in a failover:
 * each takes over from the one with which it has the most in common.
 */
export function shardsOf<T>(
  owners: readonly (string | undefined)[],
  before: readonly (T | undefined)[],
): Shard<T>[] {
  const masters = new Map<string, { slot: number; common: Map<T, number> }>();
  owners.forEach((address, slot) => {
    if (address === undefined) return;
    if (!masters.has(address)) masters.set(address, { slot, common: new Map() });
    const [{ common }, former] = [masters.get(address)!, before[slot]];
    if (former) common.set(former, (common.get(former) ?? 0) + 1);
  });
  const pairs = [...masters].flatMap(([address, { common }]) =>
    [...common].map(([former, count]) => ({ address, former, count })),
  );
  const formers = new Map<string, T>();
  const taken = new Set<T>();
  for (const { address, former } of pairs.sort((a, b) => b.count - a.count)) {
    if (formers.has(address) || taken.has(former)) continue;
    formers.set(address, former);
    taken.add(former);
  }
  return [...masters].map(([address, { slot }]) => ({ address, slot, former: formers.get(address) }));
}
