const starts = new Map<string, Map<string, number>>();

/**
 * Sorts a list by when each row began, as that was first seen. The ages in reports waver by some milliseconds,
 * which would make rows of about the same age change places at every refresh.
 */
export function oldestFirst<T>(
  list: string,
  rows: T[],
  idOf: (row: T) => string,
  ageOf: (row: T) => number,
): T[] {
  const [known, now] = [starts.get(list), Date.now()];
  const dated = rows.map((row) => {
    const id = idOf(row);
    return { row, id, start: known?.get(id) ?? now - ageOf(row) };
  });
  starts.set(list, new Map(dated.map(({ id, start }) => [id, start])));
  return dated.sort((a, b) => a.start - b.start || byText(a.id, b.id)).map(({ row }) => row);
}

export const byText = new Intl.Collator('en', { numeric: true }).compare;
