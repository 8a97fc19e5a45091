import { findDeadlocks } from './circles.js';
import type { LockDirectory } from '../store/lock-store.js';
import { isFresh, type Report } from './format.js';
import { waitersByKey } from './explanation.js';
import type { LockOverview } from './views.js';

const MOST_LISTED = 100;
const MOST_CHECKED = 500;

export async function overviewOf(posted: Report[], directory: LockDirectory): Promise<LockOverview> {
  const reports = await withoutEnded(posted, directory);
  const mostAwaited = Array.from(waitersByKey(reports), ([key, groups]) => ({
    key,
    waiters: groups.reduce((sum, { count }) => sum + count, 0),
    longestWait: groups[0]!.longestWait,
  })).sort((a, b) => b.waiters - a.waiters || b.longestWait - a.longestWait);
  const waiters = new Map(mostAwaited.map((each) => [each.key, each.waiters]));

  const processes = reports
    .filter((report) => isFresh(report) || report.holds.cut || report.holds.total > 0)
    .map(({ clientId, age, holds, waits }) => ({
      clientId,
      instance: waits.instance,
      pid: waits.pid,
      holds: holds.total,
      waits: waits.total,
      reportAge: age,
      cut: holds.cut || waits.cut,
    }))
    .sort(
      (a, b) => a.instance.localeCompare(b.instance) || a.pid - b.pid || a.clientId.localeCompare(b.clientId),
    );

  const longestHolds = reports
    .flatMap(({ age, holds, waits: { instance, pid } }) =>
      holds.entries.map(({ key, mode, owner, name, method, heldFor }) => ({
        key,
        mode,
        owner,
        instance,
        pid,
        name,
        method,
        heldFor: heldFor + age,
        waiters: waiters.get(key) ?? 0,
      })),
    )
    .sort((a, b) => b.heldFor - a.heldFor);

  return {
    processes,
    longestHolds: longestHolds.slice(0, MOST_LISTED),
    mostAwaited: mostAwaited.slice(0, MOST_LISTED),
    deadlocks: findDeadlocks(reports.filter(isFresh)).map(({ circle }) => ({ circle })),
  };
}

/**
 * Takes out of the reports what the store no longer has. It is asked about the keys of a deadlock, which a forced
 * release has just ended, and of a silent process, which cannot say which of its holds have expired or were forced.
 */
async function withoutEnded(reports: Report[], directory: LockDirectory): Promise<Report[]> {
  const doubtful = [
    ...findDeadlocks(reports.filter(isFresh)).flatMap(({ circle }) => circle),
    ...reports.flatMap((report) => (isFresh(report) ? [] : report.holds.entries)),
  ];
  const keys = [...new Set(doubtful.map(({ key }) => key))].slice(0, MOST_CHECKED);
  const owners = new Map<string, Set<string>>();
  await Promise.allSettled(
    keys.map(async (key) => {
      const info = await directory.inspect(key);
      owners.set(key, new Set(info?.holders.map(({ owner }) => owner)));
    }),
  );
  const lasts = ({ key, owner }: { key: string; owner: string }): boolean =>
    owners.get(key)?.has(owner) ?? true;
  return reports.map((report) => {
    const { holds, waits } = report;
    const entries = holds.entries.filter(lasts);
    const blocked = waits.blocked.map((wait) => ({ ...wait, holds: wait.holds.filter(lasts) }));
    // Of a silent process, only what it has named can be known to last.
    const unnamed = isFresh(report) ? holds.total - holds.entries.length : 0;
    return {
      ...report,
      holds: { ...holds, entries, total: entries.length + unnamed },
      waits: { ...waits, blocked, total: isFresh(report) ? waits.total : 0 },
    };
  });
}
