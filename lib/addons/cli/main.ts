import { LockError } from '../../common/errors.js';
import { createRedisEngine } from '../../redis-engine.js';
import { parseRequest } from './arguments.js';
import type { Command, Invocation } from './command.js';
import { EXIT, UsageError } from './exit.js';
import { helpFor, PROGRAM } from './help.js';
import { causeOf } from './output/causes.js';
import { print, tell } from './output/terminal.js';

/** Resolves to the exit code. */
export async function main(args: string[], env: NodeJS.ProcessEnv): Promise<number> {
  let redis: string | undefined;
  try {
    const request = parseRequest(args, env);
    if (request.help) {
      print(helpFor(request.command));
      return EXIT.done;
    }
    redis = request.invocation.redis;
    return await run(request.command, request.invocation);
  } catch (error) {
    const misused =
      error instanceof UsageError || (error instanceof LockError && error.code !== 'LOCK_UNAVAILABLE');
    tell([`${PROGRAM}: ${causeOf(error, redis)}`, ...(misused ? [`See ${PROGRAM} --help.`] : [])]);
    return misused ? EXIT.usage : EXIT.unavailable;
  }
}

async function run(command: Command, invocation: Invocation): Promise<number> {
  const warnings: string[] = [];
  // An outage is told once, by the error of the call that meets it.
  const log = { log: () => {}, error: () => {}, warn: (line: string) => void warnings.push(line) };
  const options = {
    redis: invocation.redis,
    keyPrefix: invocation.prefix,
    shutdownTimeout: 0,
    reports: false,
    // So that the doctor's token counters are gone at once, even if it is killed.
    fencingRetention: 1,
    // A command holds no lock, so no failover is to wait for it.
    safeFailover: false,
  };
  const engine = createRedisEngine(options, log);
  try {
    return await command.run({ ...invocation, engine, warnings });
  } finally {
    await engine.close();
  }
}
