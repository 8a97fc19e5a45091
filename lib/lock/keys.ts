import { describe, LockKeyError } from '../common/errors.js';
import { assertMeant } from './doubtful-keys.js';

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
