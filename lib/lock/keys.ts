import { describe, LockKeyError, quote } from '../common/errors.js';
import type { WarnOnce } from '../common/logger.js';

/** One key, or several that are taken together. */
export type LockKey = string | readonly string[];

export type Keys = readonly [string, ...string[]];

export const MOST_BYTES = 4096;
export const MOST_KEYS = 1000;

/** Sorted, so that two callers who name the same keys in different orders cannot deadlock. */
export function parseKeys(key: unknown, parse = parseNewKey): Keys {
  if (!Array.isArray(key)) return [parse(key)];
  const [first, ...rest] = [...new Set(Array.from(key, (each) => parse(each)))].sort();
  if (first === undefined) throw new LockKeyError('The list of lock keys is empty');
  if (rest.length >= MOST_KEYS) {
    throw new LockKeyError(`one call takes ${MOST_KEYS} keys at most; got ${rest.length + 1}`, {
      key: first,
    });
  }
  return [first, ...rest];
}

/** For a key that is to be taken. One that is in Redis already can be inspected or resumed, whatever its text. */
export function parseNewKey(key: unknown): string {
  assertMeant(parseKey(key));
  return key as string;
}

export function parseKey(key: unknown): string {
  if (typeof key !== 'string' || key === '') {
    throw new LockKeyError(`A lock key must be a non-empty string; got ${describe(key)}`);
  }
  if (key.length > MOST_BYTES / 3 && Buffer.byteLength(key) > MOST_BYTES) {
    throw new LockKeyError(`a key has ${MOST_BYTES} bytes at most; got ${Buffer.byteLength(key)}`, { key });
  }
  // UTF-8 cannot carry half a character, so different keys would become one in Redis.
  if (!key.isWellFormed()) throw new LockKeyError('the key has a character that is cut in half', { key });
  return key;
}

export function fitsAsKey(text: string): boolean {
  return Buffer.byteLength(text) <= MOST_BYTES && text.isWellFormed();
}

type Slip = readonly [pattern: RegExp, problem: string];

const OBJECT: Slip = [
  /\[object [A-Z]\w*\]/,
  'has an object in place of its id. Use the id, and await a promise',
];

/** Every call would share such a key, and it would exclude nobody who builds the key right. */
const NEVER_MEANT: readonly Slip[] = [
  OBJECT,
  [
    /#\{ ?(?:\d+|params|query|body|headers|user)(?:\.[\w.$-]+)? ?\}|\$\{[\w$.]+\}/,
    "has a placeholder that nothing fills. #{…} works in a decorator's text alone, and ${…} between backticks",
  ],
  [
    /\([\w$, ]*\)(?: ?=>| ?\{[^{]*\b(?:return|native code)\b)/,
    'has a function in place of its result. Call it',
  ],
];

/** These may be meant, so they are not refused. */
const SPLITTING: readonly Slip[] = [
  [/ _id: /, 'has the fields of a document. Use its _id'],
  [/:\d\d GMT[+-]/, 'has a date in local time. Use toISOString()'],
  [/^\s|\s$/, 'begins or ends with white space'],
];

/** `filled`: a template has made the key, so all but an object is a value's own text. */
export function assertMeant(key: string, filled = false): void {
  if (!/[[{(]/.test(key)) return;
  const problem = (filled ? [OBJECT] : NEVER_MEANT).find(([pattern]) => pattern.test(key))?.[1];
  if (problem) throw new LockKeyError(`the key ${problem}`, { key });
}

export function warnOfDoubtfulKeys(keys: readonly string[], name: string | undefined, once: WarnOnce): void {
  for (const key of keys) {
    const problem = /\s/.test(key) && SPLITTING.find(([pattern]) => pattern.test(key))?.[1];
    if (problem)
      once.warn(
        problem,
        name,
        () => `One thing may have several locks, as the key ${quote(key)} ${problem}.`,
      );
  }
}
