import { types } from 'node:util';
import { usualSpelling } from '../../lock/spellings.js';

/** A placeholder's value as text, or undefined if it has none that tells it from other values. */
export function textOf(value: unknown): string | undefined {
  if (typeof value === 'string') return value;
  if (typeof value === 'bigint' || typeof value === 'boolean' || Number.isFinite(value)) return String(value);
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return undefined;
  if (types.isDate(value)) return Number.isNaN(value.getTime()) ? undefined : value.toISOString();
  const prototype: unknown = Object.getPrototypeOf(value);
  const isInstance = prototype !== null && Object.getPrototypeOf(prototype) !== null;
  if (!isInstance || typeof value.toString !== 'function') return undefined;
  const text: unknown = value.toString();
  return typeof text === 'string' && text !== Object.prototype.toString.call(value) ? text : undefined;
}

/** An integer as `String` gives it, and a UUID or an ObjectId in small letters. */
export function usualText(text: string): string {
  const number = Number(text);
  return Number.isSafeInteger(number) && text.trim() !== '' ? String(number) : usualSpelling(text);
}

/** By its text too, since a schema may give its documents a `toString` that makes a good key. */
export function isDocument(value: unknown, text: string): boolean {
  return typeof value === 'object' && isDump(text) && ('$__' in value! || /\s_id: /.test(text));
}

/** What is wrong with a value whose text may yet be what the author meant. */
export function doubtAbout(value: unknown, text: string): string | undefined {
  if (typeof value === 'object' && isDump(text) && ('id' in value! || '_id' in value!)) {
    return 'an object that prints its fields, so two versions of it may be two locks. Use its id';
  }
  return undefined;
}

function isDump(text: string): boolean {
  return text.endsWith('}') && /^(\w+ ?)?\{\s*(\}|["']?[\w$]+["']?[:=])/.test(text);
}
