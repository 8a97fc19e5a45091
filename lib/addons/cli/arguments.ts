import { parseArgs } from 'node:util';
import { parseUrl } from '../../store/connection/url.js';
import type { Command, Invocation } from './command.js';
import { doctor } from './commands/doctor.js';
import { explain } from './commands/explain.js';
import { list } from './commands/list.js';
import { release } from './commands/release.js';
import { top } from './commands/top.js';
import { UsageError } from './exit.js';

export const COMMANDS: readonly Command[] = [list, explain, top, release, doctor];

export const OPTIONS = {
  redis: { type: 'string' },
  prefix: { type: 'string' },
  json: { type: 'boolean' },
  help: { type: 'boolean', short: 'h' },
  owner: { type: 'string', multiple: true },
  yes: { type: 'boolean' },
} as const;

export type OptionName = keyof typeof OPTIONS;

export function optionsOf(command: Command | undefined): OptionName[] {
  return [...(command?.options ?? []), 'redis', 'prefix', 'json', 'help'];
}

export type Request =
  | { readonly help: true; readonly command: Command | undefined }
  | { readonly help: false; readonly command: Command; readonly invocation: Invocation };

export function parseRequest(args: string[], env: NodeJS.ProcessEnv): Request {
  const { values, positionals } = parse(args);
  const [name, ...operands] = positionals;
  const named = (wanted: string | undefined): Command | undefined =>
    COMMANDS.find((each) => each.name === wanted);
  if (name === 'help') return { help: true, command: named(operands[0]) };
  const command = named(name);
  if (values.help) return { help: true, command };
  if (!command)
    throw new UsageError(`Give one of the commands ${COMMANDS.map(({ name }) => name).join(', ')}`);

  const unfit = (Object.keys(values) as OptionName[]).find((option) => !optionsOf(command).includes(option));
  if (unfit) throw new UsageError(`${command.name} does not take --${unfit}`);
  if (operands.length > (command.operand ? 1 : 0)) {
    const takes = command.operand ? `only ${command.operand}; quote one that has spaces` : 'no argument';
    throw new UsageError(`${command.name} takes ${takes}. An address goes behind --redis`);
  }
  const [operand = ''] = operands;
  if (command.operand === '<key>' && operand === '') throw new UsageError(`${command.name} needs a key`);
  const { prefix, json = false, owner: [owner, ...more] = [], yes = false } = values;
  // Node would keep the last, and a script would take them all for freed.
  if (more.length > 0) throw new UsageError('--owner takes one holder; run release for each');
  // An unset variable in a script must not widen a release to every holder.
  if (owner === '') throw new UsageError('--owner is empty');
  const redis = addressOf(values.redis ?? env.REDIS_URL);
  return { help: false, command, invocation: { redis, prefix, json, operand, owner, yes } };
}

function parse(args: string[]) {
  try {
    return parseArgs({ args, options: OPTIONS, allowPositionals: true });
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    // Node's other messages name only an option of ours.
    if (code !== 'ERR_PARSE_ARGS_UNKNOWN_OPTION') throw new UsageError(message.replaceAll('\n', ' '));
    const known = Object.keys(OPTIONS).map((name) => `--${name}`);
    throw new UsageError(
      `An option is unknown; there are ${known.join(', ')}. Put -- before a key that begins with a dash`,
    );
  }
}

/** There is no default, as a guess could free a lock in the wrong Redis. */
function addressOf(given: string | undefined): string {
  const url = given?.trim();
  if (!url) throw new UsageError('Give the address of Redis as --redis <url>, or in REDIS_URL');
  const address = parseUrl(url);
  if (address.kind === 'server' && !address.hasHost) throw new UsageError('The address of Redis has no host');
  return url;
}
