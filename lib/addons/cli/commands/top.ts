import type { LockOverview } from '../../../reports/views.js';
import { EXIT, type Session } from '../command.js';
import { table } from '../output/table.js';
import { print, printJson, tell } from '../output/terminal.js';
import { duration, shown } from '../output/words.js';

const MOST_ROWS = 20;

export async function top({ engine, json }: Session): Promise<number> {
  const seen = await engine.operations.overview();
  if (json) printJson(seen);
  else if (seen.processes.length === 0) tell(['No process reports a hold or a wait.']);
  else print(linesOf(seen));
  return EXIT.done;
}

function linesOf({ deadlocks, longestHolds, mostAwaited, processes }: LockOverview): string[] {
  return [
    ...deadlocks.flatMap(({ circle }) =>
      section('Suspected deadlock: each waits for the next, and the last for the first', circle, {
        'WAITS FOR': ({ key }) => shown(key),
        WAITED: ({ waitedFor }) => duration(waitedFor),
        INSTANCE: ({ instance }) => shown(instance),
        PID: ({ pid }) => pid,
        NAME: ({ name }) => shown(name),
      }),
    ),
    ...section('Longest holds', longestHolds.slice(0, MOST_ROWS), {
      KEY: ({ key }) => shown(key),
      MODE: ({ mode }) => mode,
      'HELD FOR': ({ heldFor }) => duration(heldFor),
      WAITERS: ({ waiters }) => waiters,
      INSTANCE: ({ instance }) => shown(instance),
      PID: ({ pid }) => pid,
      NAME: ({ name }) => shown(name),
    }),
    ...section('Most awaited keys', mostAwaited.slice(0, MOST_ROWS), {
      KEY: ({ key }) => shown(key),
      WAITERS: ({ waiters }) => waiters,
      'LONGEST WAIT': ({ longestWait }) => duration(longestWait),
    }),
    ...section('Processes', processes, {
      INSTANCE: ({ instance }) => shown(instance),
      PID: ({ pid }) => pid,
      HOLDS: ({ holds }) => holds,
      WAITS: ({ waits }) => waits,
      REPORT: ({ reportAge, cut }) => `${duration(reportAge)} ago${cut ? ', cut' : ''}`,
    }),
  ].slice(1);
}

function section<T>(title: string, items: T[], cells: Parameters<typeof table<T>>[1]): string[] {
  return items.length === 0 ? [] : ['', title, ...table(items, cells)];
}
