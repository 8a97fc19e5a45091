import { findDeadlocks } from './circles.js';
import type { LockDirectory } from '../store/lock-store.js';
import { type HeldEntry, isFresh, type Report } from './format.js';
import { waitersByKey } from './explanation.js';
import type { LockOverview } from './views.js';

const MOST_LISTED = 100;
const MOST_CHECKED = 500;

export async function overviewOf(reports: Report[], directory: LockDirectory): Promise<LockOverview> {
  const ended = await findEnded(reports, directory);
  const mostAwaited = Array.from(waitersByKey(reports), ([key, groups]) => ({
    key,
    waiters: groups.reduce((sum, { count }) => sum + count, 0),
    longestWait: groups[0]!.longestWait,
  })).sort((a, b) => b.waiters - a.waiters || b.longestWait - a.longestWait);
  const waiters = new Map(mostAwaited.map((each) => [each.key, each.waiters]));

  const processes = reports
    .filter(
      (report) =>
        isFresh(report) || report.holds.cut || report.holds.entries.some((each) => !ended.has(each)),
    )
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
      holds.entries
        .filter((entry) => !ended.has(entry))
        .map(({ key, mode, owner, name, heldFor }) => ({
          key,
          mode,
          owner,
          instance,
          pid,
          name,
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

/** A process that has stopped reporting cannot say which of its holds have expired or were forced, so the store is asked. */
async function findEnded(reports: Report[], directory: LockDirectory): Promise<Set<HeldEntry>> {
  const doubtful = reports.flatMap((report) => (isFresh(report) ? [] : report.holds.entries));
  const keys = [...new Set(doubtful.map(({ key }) => key))].slice(0, MOST_CHECKED);
  const owners = new Map<string, Set<string>>();
  await Promise.allSettled(
    keys.map(async (key) => {
      const info = await directory.inspect(key);
      owners.set(key, new Set(info?.holders.map(({ owner }) => owner)));
    }),
  );
  return new Set(doubtful.filter(({ key, owner }) => owners.get(key)?.has(owner) === false));
}
