import { LockKeyError, quote } from '../common/errors.js';
import type { WarnOnce } from '../common/warn-once.js';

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
