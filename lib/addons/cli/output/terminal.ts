import Table from 'cli-table3';
import { createInterface } from 'node:readline';
import { escaped } from '../../../common/escaped.js';

// All output passes through here, so that no text from Redis can steer the terminal.

/** For the answer. */
export function print(lines: readonly string[]): void {
  write(process.stdout, lines);
}

/** For one part of a long answer. It waits for a slow reader, and says whether that is still there. */
export function printPart(lines: readonly string[]): Promise<boolean> {
  return new Promise((resolve) => write(process.stdout, lines, (error) => resolve(!error)));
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

function write(stream: NodeJS.WriteStream, lines: readonly string[], done?: (error: unknown) => void): void {
  stream.write(lines.map((line) => `${escaped(line)}\n`).join(''), done);
}

export const NONE = '-';

/** A key or a name. It is quoted if it has something that cannot be seen, so that two never look the same. */
export function shown(text: string | undefined): string {
  if (text === undefined) return NONE;
  return escaped(text) === text && !/^$|^[\s"]|\s$/.test(text) ? text : JSON.stringify(text);
}

/** The name of a call, and its method if that says more. */
export function callOf({ name, method }: { name?: string; method?: string }): string {
  return method === undefined || method === name ? shown(name) : `${shown(name)} in ${shown(method)}`;
}

const UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['m', 60_000],
  ['s', 1000],
] as const;

/** The two largest units, as in `2m 5s`. */
export function duration(time: number): string {
  const at = UNITS.findIndex(([, size]) => time >= size);
  if (at < 0) return `${Math.floor(time)}ms`;
  const [[unit, size], next] = [UNITS[at]!, UNITS[at + 1]];
  const whole = `${Math.floor(time / size)}${unit}`;
  return next ? `${whole} ${Math.floor((time % size) / next[1])}${next[0]}` : whole;
}

export function expiry(ttl: number): string {
  return ttl < 0 ? 'never' : `in ${duration(ttl)}`;
}

// A row with a longer cell is printed whole and unaligned, so that it does not widen all the others.
const WIDEST_COLUMN = 60;
// The time that cli-table3 takes grows with the square of the rows, so a long list is aligned in blocks.
const ROWS_PER_BLOCK = 500;

const BORDERS = ['top', 'bottom', 'left', 'right', 'mid', 'middle'].concat(
  ['top-left', 'top-mid', 'top-right', 'bottom-left', 'bottom-mid', 'bottom-right'],
  ['left-mid', 'mid-mid', 'right-mid'],
);
const PLAIN = {
  chars: Object.fromEntries(BORDERS.map((name) => [name, ''])),
  style: { border: [], 'padding-left': 0, 'padding-right': 2 },
};

/** A row of titles, and a row for each item. */
export function table<T>(items: readonly T[], cells: Record<string, (item: T) => string | number>): string[] {
  const makers = Object.values(cells);
  // Escaped first, as cli-table3 would act on line breaks and colour codes.
  const rows = [
    Object.keys(cells),
    ...items.map((item) => makers.map((make) => escaped(String(make(item))))),
  ];
  const fits = (row: string[]): boolean => row.slice(0, -1).every((cell) => cell.length <= WIDEST_COLUMN);
  const aligned = align(rows.filter(fits));
  return rows.map((row) => (fits(row) ? aligned.next().value! : row.join('  ')).trimEnd());
}

function* align(rows: string[][]): Generator<string, undefined> {
  for (let start = 0; start < rows.length; start += ROWS_PER_BLOCK) {
    const block = new Table(PLAIN);
    block.push(...rows.slice(start, start + ROWS_PER_BLOCK));
    yield* block.toString().split('\n');
  }
}
