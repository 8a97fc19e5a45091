import { escaped } from '../../../common/escaped.js';

export const NONE = '-';

/** A key or a name. It is quoted if it has something that cannot be seen, so that two never look the same. */
export function shown(text: string | undefined): string {
  if (text === undefined) return NONE;
  return escaped(text) === text && !/^$|^[\s"]|\s$/.test(text) ? text : JSON.stringify(text);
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
