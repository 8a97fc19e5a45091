import type { LockInfo } from '../../../store/lock-store.js';
import { EXIT, type Session } from '../command.js';
import { table } from '../output/table.js';
import { print, printJson, tell } from '../output/terminal.js';
import { expiry, shown } from '../output/words.js';

export async function list({ engine, operand, json }: Session): Promise<number> {
  const locks: LockInfo[] = [];
  for await (const lock of engine.operations.list(operand)) locks.push(lock);
  locks.sort((one, other) => (one.key < other.key ? -1 : 1));
  if (json) printJson(locks);
  else if (locks.length === 0) tell(['No such lock is held.']);
  else print(linesOf(locks));
  return EXIT.done;
}

function linesOf(locks: LockInfo[]): string[] {
  return table(locks, {
    KEY: ({ key }) => shown(key),
    MODE: ({ mode }) => mode,
    EXPIRES: ({ ttl }) => expiry(ttl),
    HOLDER: ({ holders }) => (holders.length === 1 ? shown(holders[0]!.owner) : `${holders.length} holders`),
  });
}
