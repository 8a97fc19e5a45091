import { clientIdOf } from '../../reports/format.js';
import type { LockInfo } from '../../store/lock-store.js';
import type { ProcessName } from '../../store/report-board.js';
import { EXIT, type Session } from './command.js';
import { prefixHint } from './output/explanation.js';
import { expiry, NONE, print, printPart, shown, table, tell } from './output/terminal.js';

// No more than this is in memory, however many locks there are. Each part is sorted by itself.
const LOCKS_PER_PART = 1000;

export async function list({ engine, operand, json }: Session): Promise<number> {
  const { operations, settings } = engine;
  let first = true;
  let processes: ReadonlyMap<string, ProcessName> | undefined;
  for await (const locks of inParts(operations.list(operand))) {
    const lines = json
      ? locks.map((lock, at) => `${first && at === 0 ? '[' : ','} ${JSON.stringify(lock)}`)
      : tableOf(locks, (processes ??= (await operations.background()).processes)).slice(first ? 0 : 1);
    if (!(await printPart(lines))) return EXIT.done;
    first = false;
  }
  // A list that has failed halfway is left without its end, so that no script takes it for whole.
  if (json) print([first ? '[]' : ']']);
  else if (first) tell(['No such lock is held.', ...prefixHint(operand, settings.keyPrefix)]);
  return EXIT.done;
}

async function* inParts(locks: AsyncIterable<LockInfo>): AsyncIterable<LockInfo[]> {
  const part: LockInfo[] = [];
  const take = (): LockInfo[] => part.splice(0).sort((one, other) => (one.key < other.key ? -1 : 1));
  for await (const lock of locks) if (part.push(lock) === LOCKS_PER_PART) yield take();
  if (part.length > 0) yield take();
}

function tableOf(locks: LockInfo[], processes: ReadonlyMap<string, ProcessName>): string[] {
  const processOf = ({ holders }: LockInfo): ProcessName | undefined =>
    holders.length === 1 ? processes.get(clientIdOf(holders[0]!.owner)) : undefined;
  return table(locks, {
    KEY: ({ key }) => shown(key),
    MODE: ({ mode }) => mode,
    EXPIRES: ({ ttl }) => expiry(ttl),
    HOLDER: ({ holders }) => (holders.length === 1 ? shown(holders[0]!.owner) : `${holders.length} holders`),
    INSTANCE: (lock) => shown(processOf(lock)?.instance),
    PID: (lock) => processOf(lock)?.pid ?? NONE,
  });
}
