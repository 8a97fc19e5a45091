import type { LockInfo } from '../store/lock-store.js';
import type { ProcessName } from '../store/report-board.js';
import { clientIdOf, isFresh, type Report } from './format.js';
import type { ExplainedHolder, LockExplanation, WaiterGroup } from './views.js';

/** The store says who holds. Reports only add to that, and are undefined if they could not be read. */
export function explanationOf(
  key: string,
  info: LockInfo | null,
  reports: Report[] | undefined,
  processes: ReadonlyMap<string, ProcessName>,
): LockExplanation | null {
  const waiters = waitersByKey(reports ?? []).get(key) ?? [];
  const lock = info ?? (waiters[0] && { key, mode: waiters[0].mode, ttl: 0, holders: [] });
  if (!lock) return null;
  const byClient = new Map(reports?.map((report) => [report.clientId, report]));
  let cut = reports?.some((report) => isFresh(report) && report.waits.cut) ?? true;
  const holders = lock.holders.map((holder): ExplainedHolder => {
    const clientId = clientIdOf(holder.owner);
    const report = byClient.get(clientId);
    const entry = report?.holds.entries.find((each) => each.owner === holder.owner && each.key === key);
    if (!report || !entry) {
      cut ||= report?.holds.cut ?? false;
      return { ...holder, reported: false, ...processes.get(clientId) };
    }
    const { instance, pid } = report.waits;
    return {
      ...holder,
      reported: true,
      instance,
      pid,
      name: entry.name,
      method: entry.method,
      heldFor: entry.heldFor + report.age,
    };
  });
  return { ...lock, holders, waiters, cut };
}

/** The waiters of each awaited key, the longest wait first. */
export function waitersByKey(reports: Report[]): Map<string, WaiterGroup[]> {
  const byKey = new Map<string, WaiterGroup[]>();
  for (const { waits, age } of reports.filter(isFresh)) {
    const { instance, pid } = waits;
    for (const { key, name, method, mode, count, longestWait } of waits.groups) {
      const group = { instance, pid, name, method, mode, count, longestWait: longestWait + age };
      if (!byKey.get(key)?.push(group)) byKey.set(key, [group]);
    }
  }
  for (const groups of byKey.values()) groups.sort((a, b) => b.longestWait - a.longestWait);
  return byKey;
}
