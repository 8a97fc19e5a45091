import { EXIT, type Session } from '../command.js';
import { linesOf } from '../output/explanation.js';
import { print, printJson, tell } from '../output/terminal.js';

export async function explain({ engine, operand, json }: Session): Promise<number> {
  const lock = await engine.operations.explain(operand);
  if (json) printJson(lock);
  else if (lock) print(linesOf(lock));
  else tell(['The lock is not held.']);
  return lock?.holders.length ? EXIT.done : EXIT.no;
}
