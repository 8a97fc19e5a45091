const UNITS = [
  ['d', 86_400],
  ['h', 3600],
  ['min', 60],
  ['s', 1],
] as const;

/** In its two largest units, such as `3 min 7 s`. */
export function duration(milliseconds: number): string {
  const seconds = Math.floor(milliseconds / 1000);
  const at = UNITS.findIndex(([, size]) => seconds >= size);
  const [large, small] = [UNITS[at], UNITS[at + 1]];
  if (!large) return '<1 s';
  const first = `${Math.floor(seconds / large[1])} ${large[0]}`;
  return small ? `${first} ${Math.floor((seconds % large[1]) / small[1])} ${small[0]}` : first;
}

export function number(count: number): string {
  return count.toLocaleString('en');
}

export function counted(count: number, one: string, many = `${one}s`): string {
  return `${number(count)} ${count === 1 ? one : many}`;
}

export function timeOfDay(at: number): string {
  return new Date(at).toLocaleTimeString();
}
