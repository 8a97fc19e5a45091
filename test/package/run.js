import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

/** Resolves to the command's output. If the command fails, the error shows all that it printed. */
export async function run(command, args, { cwd, env, timeout = 120_000 } = {}) {
  // Without what `npm run` and the test runner add, which would point a child back at this project.
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(npm_(package|lifecycle)_|npm_config_local_prefix|NODE_TEST_|NODE_PATH)/.test(name),
  );
  const options = { cwd, timeout, env: { ...Object.fromEntries(inherited), ...env } };
  try {
    return (await promisify(execFile)(command, args, options)).stdout;
  } catch (error) {
    if (error.killed) error.message += `\nIt did not end within ${timeout} ms.`;
    error.message += `\n${error.stdout}`;
    throw error;
  }
}
