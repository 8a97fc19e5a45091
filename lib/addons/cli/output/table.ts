import { escaped } from '../../../common/escaped.js';

// A longer cell is shown whole, and shifts only its own row.
const WIDEST_COLUMN = 60;
const WIDE = /[\p{Emoji_Presentation}\p{Script=Han}\u3000-\u30ff\u3131-\u318e\uac00-\ud7a3\uff01-\uff60]/gu;

/** A row of titles, and a row for each item. */
export function table<T>(items: readonly T[], cells: Record<string, (item: T) => string | number>): string[] {
  const makers = Object.values(cells);
  return columns([Object.keys(cells), ...items.map((item) => makers.map((make) => String(make(item))))]);
}

export function columns(rows: readonly string[][]): string[] {
  const widths: number[] = [];
  for (const row of rows) {
    row.forEach((cell, at) => {
      const width = widthOf(cell);
      widths[at] = Math.max(widths[at] ?? 0, width > WIDEST_COLUMN ? 0 : width);
    });
  }
  const padded = (cell: string, at: number): string =>
    cell + ' '.repeat(Math.max(widths[at]! - widthOf(cell), 0));
  return rows.map((row) => row.map(padded).join('  ').trimEnd());
}

/** Near enough: terminals do not agree on every character. */
function widthOf(cell: string): number {
  return [
    ...escaped(cell)
      .replace(/\p{Mn}/gu, '')
      .replace(WIDE, '  '),
  ].length;
}
