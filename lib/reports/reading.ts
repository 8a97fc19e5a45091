import { isFresh, type Report } from './format.js';
import type { WaiterGroup } from './views.js';

/** For each awaited key, the longest wait first. */
export function waitersByKey(reports: Report[]): Map<string, WaiterGroup[]> {
  const byKey = new Map<string, WaiterGroup[]>();
  for (const { waits, age } of reports.filter(isFresh)) {
    const { instance, pid } = waits;
    for (const { key, name, mode, count, longestWait } of waits.groups) {
      const group = { instance, pid, name, mode, count, longestWait: longestWait + age };
      if (!byKey.get(key)?.push(group)) byKey.set(key, [group]);
    }
  }
  for (const groups of byKey.values()) groups.sort((a, b) => b.longestWait - a.longestWait);
  return byKey;
}
