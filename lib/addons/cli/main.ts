import { LockError } from '../../common/errors.js';
import { createRedisEngine } from '../../redis-engine.js';
import { type Invocation, parseArguments } from './arguments.js';
import { EXIT, PROGRAM, UsageError } from './command.js';
import { causeOf } from './output/causes.js';
import { tell } from './output/terminal.js';

/** Resolves to the exit code. */
export async function main(args: string[], env: NodeJS.ProcessEnv): Promise<number> {
  let redis: string | undefined;
  try {
    const invocation = parseArguments(args, env);
    if (!invocation) return EXIT.done;
    redis = invocation.redis;
    return await run(invocation);
  } catch (error) {
    const misused =
      error instanceof UsageError || (error instanceof LockError && error.code !== 'LOCK_UNAVAILABLE');
    tell([`${PROGRAM}: ${causeOf(error, redis)}`, ...(misused ? [`See ${PROGRAM} --help.`] : [])]);
    return misused ? EXIT.usage : EXIT.unavailable;
  }
}

async function run(invocation: Invocation): Promise<number> {
  const warnings: string[] = [];
  // An outage is not logged, as the failing call reports it.
  const log = { log: () => {}, error: () => {}, warn: (line: string) => void warnings.push(line) };
  const options = {
    redis: invocation.redis,
    keyPrefix: invocation.prefix,
    shutdownTimeout: 0,
    reports: false,
    // So that the doctor's token counters are gone at once, even if it is killed.
    fencingRetention: 1,
    // A command holds no lock, so a failover need not wait for it.
    safeFailover: false,
  };
  const engine = createRedisEngine(options, log);
  try {
    return await invocation.run({ ...invocation, engine, warnings });
  } finally {
    await engine.close();
  }
}
