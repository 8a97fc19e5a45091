import type { Command } from '../command.js';
import { EXIT } from '../exit.js';
import { linesOf } from '../output/explanation.js';
import { print, printJson, tell } from '../output/terminal.js';

export const explain: Command = {
  name: 'explain',
  operand: '<key>',
  summary: 'Shows who holds a lock, who waits, and since when.',
  details: 'Give the key without keyPrefix. A hold or wait is reported once it has lasted about a second.',
  no: 'The lock is not held.',

  async run({ engine, operand, json }) {
    const lock = await engine.operations.explain(operand);
    if (json) printJson(lock);
    else if (lock) print(linesOf(lock));
    else tell(['The lock is not held.']);
    return lock?.holders.length ? EXIT.done : EXIT.no;
  },
};
