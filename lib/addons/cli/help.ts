import { COMMANDS, type OptionName, optionsOf } from './arguments.js';
import type { Command } from './command.js';
import { columns } from './output/table.js';

export const PROGRAM = 'nestjs-distributed-lock';

const OPTION_HELP: Record<OptionName, [string, string]> = {
  owner: ['--owner <owner>', 'Frees only this holder, as list or explain shows it.'],
  yes: ['--yes', 'Does not ask. Needed without a terminal.'],
  redis: ['--redis <url>', "As the module's redis option. Default: REDIS_URL, which ps does not show."],
  prefix: ['--prefix <text>', `The module's keyPrefix. Default "lock:".`],
  json: ['--json', 'Prints JSON, with times in milliseconds.'],
  help: ['-h, --help', 'Prints this.'],
};

export function helpFor(command: Command | undefined): string[] {
  const commands = COMMANDS.map((each) => [usageOf(each), each.summary]);
  const no = command ? command.no : 'The answer is no: not held, not released, or a check failed.';
  const exits = [
    ['0', 'Done.'],
    ...(no ? [['1', no]] : []),
    ['2', 'Bad usage.'],
    ['3', 'Redis is away or refuses, or the output cannot be written.'],
  ];
  return [
    `Usage: ${PROGRAM} ${command ? usageOf(command) : '<command>'} [options]`,
    ...(command ? ['', command.summary, ...command.details.split('\n')] : section('Commands', commands)),
    ...section(
      'Options',
      optionsOf(command).map((name) => OPTION_HELP[name]),
    ),
    ...section('Exit codes', exits),
  ];
}

function usageOf({ name, operand }: Command): string {
  return operand ? `${name} ${operand}` : name;
}

function section(title: string, rows: string[][]): string[] {
  return ['', `${title}:`, ...columns(rows).map((line) => `  ${line}`)];
}
