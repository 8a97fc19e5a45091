import { EXIT, type Session, UsageError } from './command.js';
import { examine } from './doctor/examination.js';
import { Interrupt } from './doctor/interrupt.js';
import { causeOf } from './output/causes.js';
import { linesOf, prefixHint } from './output/explanation.js';
import {
  callOf,
  canAsk,
  confirm,
  duration,
  print,
  printJson,
  shown,
  table,
  tell,
} from './output/terminal.js';
import type { LockOverview } from '../../reports/views.js';

const NOT_HELD = 'The lock is not held.';

export async function explain({ engine, operand, json }: Session): Promise<number> {
  const lock = await engine.operations.explain(operand);
  if (json) printJson(lock);
  else if (lock) print(linesOf(lock));
  else tell([NOT_HELD, ...prefixHint(operand, engine.settings.keyPrefix)]);
  return lock?.holders.length ? EXIT.done : EXIT.no;
}

const MOST_ROWS = 20;

export async function top({ engine, json }: Session): Promise<number> {
  const seen = await engine.operations.overview();
  if (json) printJson(seen);
  else if (seen.processes.length === 0) tell(['No process reports a hold or a wait.']);
  else print(overviewLines(seen));
  return EXIT.done;
}

function overviewLines({ deadlocks, longestHolds, mostAwaited, processes }: LockOverview): string[] {
  return [
    ...deadlocks.flatMap(({ circle }) =>
      section('Suspected deadlock: each waits for the next, and the last for the first', circle, {
        'WAITS FOR': ({ key }) => shown(key),
        WAITED: ({ waitedFor }) => duration(waitedFor),
        INSTANCE: ({ instance }) => shown(instance),
        PID: ({ pid }) => pid,
        NAME: callOf,
      }),
    ),
    ...section('Longest holds', longestHolds.slice(0, MOST_ROWS), {
      KEY: ({ key }) => shown(key),
      MODE: ({ mode }) => mode,
      'HELD FOR': ({ heldFor }) => duration(heldFor),
      WAITERS: ({ waiters }) => waiters,
      INSTANCE: ({ instance }) => shown(instance),
      PID: ({ pid }) => pid,
      NAME: callOf,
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

export async function release(session: Session): Promise<number> {
  if (!session.yes && !canAsk()) throw new UsageError('Without a terminal to ask at, release needs --yes');
  const released: string[] = [];
  for (const owner of await chooseOwners(session)) {
    const freed = await session.engine.operations.forceRelease(session.operand, { owner });
    if (freed) released.push(owner);
    if (!freed) tell([`${shown(owner)} no longer holds the lock.`]);
    else if (!session.json) print([`Released ${shown(owner)}.`]);
  }
  if (session.json) printJson({ released });
  return released.length > 0 ? EXIT.done : EXIT.no;
}

/** The owners that were shown and agreed to. */
async function chooseOwners({ engine, operand, owner, yes }: Session): Promise<string[]> {
  const none = (...reason: string[]): string[] => (tell(reason), []);
  const lock = await engine.operations.explain(operand);
  if (!lock?.holders.length) return none(NOT_HELD, ...prefixHint(operand, engine.settings.keyPrefix));
  // Beside the question, even if the answer goes to a file.
  tell([...linesOf(lock), '']);
  const owners = lock.holders.map((holder) => holder.owner).filter((each) => each === (owner ?? each));
  if (owners.length === 0) return none('That owner does not hold the lock.');
  const whom = owners.length === 1 ? shown(owners[0]) : `these ${owners.length} holders`;
  const agreed = yes || (await confirm(`Take the lock from ${whom}? The work is not stopped.`));
  return agreed ? owners : none('Nothing was released.');
}

export async function doctor(session: Session): Promise<number> {
  const findings = await examine(session, new Interrupt());
  const checks = findings.map((finding) => ({
    ...finding,
    detail: causeOf(finding.detail, session.redis),
  }));
  const ok = checks.every(({ status }) => status !== 'fail');
  if (session.json) printJson({ ok, checks });
  else
    print(
      table(checks, {
        CHECK: (row) => row.check,
        STATUS: (row) => row.status,
        DETAIL: (row) => row.detail,
      }),
    );
  return ok ? EXIT.done : EXIT.no;
}
