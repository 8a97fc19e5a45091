import { Command, CommanderError } from 'commander';
import { parseUrl } from '../../store/connection/url.js';
import { PROGRAM, type Session, UsageError } from './command.js';
import { doctor, explain, release, top } from './commands.js';
import { list } from './list.js';

export interface Invocation extends Omit<Session, 'engine' | 'warnings'> {
  readonly prefix?: string;
  readonly run: (session: Session) => Promise<number>;
}

/** Undefined if the arguments asked for help, which has then been printed. */
export function parseArguments(args: string[], env: NodeJS.ProcessEnv): Invocation | undefined {
  let invocation: Invocation | undefined;
  const program = new Command(PROGRAM)
    .option('--redis <url>', "As the module's redis option. Default: REDIS_URL, which ps does not show.")
    .option('--prefix <text>', `The module's keyPrefix. Default "lock:".`)
    .option('--json', 'Prints JSON, with times in milliseconds.')
    .helpOption('-h, --help', 'Prints this.')
    .helpCommand('help [command]', 'Prints the help of a command.')
    .addHelpText('after', exitCodes('The answer is no: not held, not released, or a check failed.'))
    .configureHelp({ showGlobalOptions: true })
    // Commander's errors repeat what was typed.
    .configureOutput({ writeErr: () => {} });

  function add(
    usage: string,
    run: Invocation['run'],
    summary: string,
    details: string,
    no?: string,
  ): Command {
    return program
      .command(usage)
      .summary(summary)
      .description(`${summary}\n${details}`)
      .addHelpText('after', exitCodes(no))
      .action(function () {
        const [operand = ''] = this.args;
        if (operand === '' && usage.endsWith('<key>')) throw new UsageError(`${this.name()} needs a key`);
        const options = this.optsWithGlobals<Partial<Invocation>>();
        invocation = { ...options, redis: addressOf(options.redis ?? env.REDIS_URL), operand, run };
      });
  }

  add(
    'list [prefix]',
    list,
    'Lists the held locks, or those whose keys begin with the prefix.',
    'It scans the whole database on every master, and is no snapshot. It prints as it goes, and sorts each 1,000 by key.',
  );
  add(
    'explain <key>',
    explain,
    'Shows who holds a lock, who waits, and since when.',
    'Give the key without keyPrefix. A hold or wait is reported once it has lasted about a second.',
    'The lock is not held.',
  );
  add(
    'top',
    top,
    'Shows suspected deadlocks, the longest holds, the most awaited keys and the processes.',
    'It goes by the reports, which have the holds and waits of about a second or more.',
  );
  add(
    'release <key>',
    release,
    "Shows a lock's holders, asks, and frees them.",
    'It frees only those that it has shown, never one who came after.\n' +
      'Their work is not stopped, and may run beside that of the next holder.',
    'Nothing was released.',
  )
    .option('--owner <owner>', 'Frees only this holder, as list or explain shows it.', oneOwner)
    .option('--yes', 'Does not ask. Needed without a terminal.');
  add(
    'doctor',
    doctor,
    'Tries the endpoint with locks of its own, and says what works there.',
    'Run it as the Redis user of the application. It changes no setting, and leaves no key behind.\n' +
      '"warn" means that locks work, but more slowly, less safely or without one feature.',
    'A check failed.',
  );

  const commands = [...program.commands, program];
  for (const command of commands) {
    command.exitOverride((error) => {
      throw error.exitCode === 0 ? error : new UsageError(mistakeOf(error, command, commands));
    });
  }
  refuseOptionAsValue(args, commands);
  try {
    program.parse(args, { from: 'user' });
  } catch (error) {
    // Commander also throws to end the parse after it has printed help.
    if (!(error instanceof CommanderError)) throw error;
  }
  return invocation;
}

/** `no` is what exit code 1 means, if the command has it. */
function exitCodes(no: string | undefined): string {
  return `
Exit codes:
  0  Done.${no ? `\n  1  ${no}` : ''}
  2  Bad usage.
  3  Redis is away or refuses, or the output cannot be written.`;
}

/** Says what Commander's error does, without anything that the user typed. */
function mistakeOf({ code, message }: CommanderError, command: Command, all: Command[]): string {
  switch (code) {
    case 'commander.optionMissingArgument':
      // This one names only an option of ours.
      return message.replace('error: ', '');
    case 'commander.missingArgument':
      return `${command.name()} needs a key`;
    case 'commander.excessArguments': {
      const takes = command.registeredArguments[0]
        ? 'one argument; quote one that has spaces'
        : 'no argument';
      return `${command.name()} takes ${takes}. An address goes behind --redis`;
    }
    case 'commander.unknownOption': {
      const known = all.flatMap(({ options }) => options.map(({ long }) => long!));
      const [, typed = ''] = /'(--\w+)['=]/.exec(message) ?? [];
      if (!known.includes(typed))
        return `An option is unknown; there are ${known.join(', ')}. Put -- before a key that begins with a dash`;
      if (!command.parent) return `Put ${typed} after the command`;
      const applies = [...command.options, ...command.parent.options].some(({ long }) => long === typed);
      return applies ? `'${typed}' does not take a value` : `${command.name()} does not take ${typed}`;
    }
    default:
      return `Give one of the commands ${command.commands.map((each) => each.name()).join(', ')}`;
  }
}

/** In `--prefix $UNSET --json`, Commander would take `--json` for the prefix. */
function refuseOptionAsValue(args: string[], commands: Command[]): void {
  for (const { long, required } of commands.flatMap(({ options }) => options)) {
    if (required && args.some((arg, at) => arg === long && /^-./.test(args[at + 1] ?? '')))
      throw new UsageError(
        `The '${long}' argument is ambiguous. Write ${long}=-x for a value that begins with a dash`,
      );
  }
}

function oneOwner(owner: string, earlier: string | undefined): string {
  // Commander would keep the last, and a script would take them all for freed.
  if (earlier !== undefined) throw new UsageError('--owner takes one holder; run release for each');
  // An unset variable in a script must not widen a release to every holder.
  if (owner === '') throw new UsageError('--owner is empty');
  return owner;
}

/** There is no default, as a guess could free a lock in the wrong Redis. */
function addressOf(given: string | undefined): string {
  const url = given?.trim();
  if (!url) throw new UsageError('Give the address of Redis as --redis <url>, or in REDIS_URL');
  const address = parseUrl(url);
  if (address.kind === 'server' && !address.hasHost) throw new UsageError('The address of Redis has no host');
  return url;
}
