import { runInThisContext } from 'node:vm';

/** Processes that `start` forks get these NODE_OPTIONS. */
export function withNodeOptions<T>(options: string, start: () => T): T {
  // Jest gives a test a copy of the environment, and a child gets the real one.
  const { env } = runInThisContext('process') as NodeJS.Process;
  const before = env.NODE_OPTIONS;
  env.NODE_OPTIONS = options;
  try {
    return start();
  } finally {
    if (before === undefined) delete env.NODE_OPTIONS;
    else env.NODE_OPTIONS = before;
  }
}
