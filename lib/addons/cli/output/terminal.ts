// All output passes through here, so that no text from Redis can steer the terminal.
import { createInterface } from 'node:readline';
import { escaped } from '../../../common/escaped.js';

/** For the answer. */
export function print(lines: readonly string[]): void {
  write(process.stdout, lines);
}

export function printJson(value: unknown): void {
  print(JSON.stringify(value, null, 2).split('\n'));
}

/** For errors and remarks, which a script does not read. */
export function tell(lines: readonly string[]): void {
  write(process.stderr, lines);
}

export function canAsk(): boolean {
  return process.stdin.isTTY && process.stderr.isTTY;
}

/** Anything but yes is no, the end of the input too. */
export async function confirm(question: string): Promise<boolean> {
  process.stderr.write(`${escaped(question)} [y/N] `);
  const input = createInterface({ input: process.stdin });
  const { value = '' } = (await input[Symbol.asyncIterator]().next()) as { value?: string };
  input.close();
  return /^y(es)?$/i.test(value.trim());
}

function write(stream: NodeJS.WriteStream, lines: readonly string[]): void {
  stream.write(lines.map((line) => `${escaped(line)}\n`).join(''));
}
