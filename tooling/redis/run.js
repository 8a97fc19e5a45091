import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

/** Runs a program to its end and returns its output. A failure's message includes its stderr. */
export async function run(program, args, options) {
  const { stdout } = await promisify(execFile)(program, args, { maxBuffer: 2 ** 26, ...options });
  return stdout;
}
