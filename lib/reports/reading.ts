import type { ReportBoard } from '../store/report-board.js';
import { isFresh, type Report } from './format.js';
import { parseReports } from './parse.js';
import type { WaiterGroup } from './views.js';

const underWay = new WeakMap<ReportBoard, Promise<Report[]>>();

/** Those who ask at the same time share one reading, as when many keys are explained. */
export function readReports(board: ReportBoard): Promise<Report[]> {
  const reading =
    underWay.get(board) ??
    board
      .read('all')
      .then(parseReports)
      .finally(() => underWay.delete(board));
  underWay.set(board, reading);
  return reading;
}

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
