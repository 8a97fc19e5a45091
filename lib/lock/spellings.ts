import type { Keys } from './keys.js';
import type { Request } from './observer.js';
import type { CallOptions } from './options.js';

/** Other spellings of some written keys. The last of each list is the usual one. */
export type OtherSpellings = ReadonlyMap<string, readonly string[]>;

const UUID_OR_OBJECT_ID = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|(?<![\da-f])[\da-f]{24}(?![\da-f])/gi;

/** With its UUIDs and ObjectIds in small letters. */
export function usualSpelling(text: string): string {
  return text.length >= 24 && /[A-F]/.test(text)
    ? text.replace(UUID_OR_OBJECT_ID, (id) => id.toLowerCase())
    : text;
}

/**
 * Asks for each key as it is written, which excludes Java and whoever else uses that text, and in its usual spelling,
 * which excludes all other spellings of the same id.
 */
export function requestFor(written: Keys, options: CallOptions, others?: OtherSpellings): Request {
  if (!others && written.every((key) => usualSpelling(key) === key)) return { keys: written, options };
  const spellings = new Map<string, string>();
  const usualOf = new Map<string, string>();
  for (const key of written) {
    const all = [key, ...(others?.get(key) ?? [])].flatMap((each) => [each, usualSpelling(each)]);
    for (const each of all) {
      usualOf.set(each, all.at(-1)!);
      if (!written.includes(each)) spellings.set(each, key);
    }
  }
  // The usual spelling goes first. Otherwise one call could have `A` and wait for `a`, and another the reverse.
  const compare = (one: string, other: string): number => Number(one > other) - Number(one < other);
  const rank = (key: string): string => (usualOf.get(key) === key ? '' : key);
  const keys = [...usualOf.keys()].sort(
    (a, b) => compare(usualOf.get(a)!, usualOf.get(b)!) || compare(rank(a), rank(b)),
  );
  return { keys: keys as unknown as Keys, options: { ...options, spellings } };
}

/** The keys that the caller has named, sorted. */
export function writtenKeys({ keys, options: { spellings } }: Request): Keys {
  return spellings ? (keys.filter((key) => !spellings.has(key)).sort() as unknown as Keys) : keys;
}

/** The key as the caller wrote it. */
export function shownKey(key: string, { spellings }: Pick<CallOptions, 'spellings'>): string {
  return spellings?.get(key) ?? key;
}
