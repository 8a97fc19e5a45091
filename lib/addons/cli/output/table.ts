import Table from 'cli-table3';
import { escaped } from '../../../common/escaped.js';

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
