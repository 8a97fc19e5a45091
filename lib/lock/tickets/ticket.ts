import { createHash, randomBytes } from 'node:crypto';
import { type Keys, MOST_BYTES, MOST_KEYS, parseKey } from '../keys.js';
import { parseOptions } from '../options.js';
import { LockKeyError } from '../../common/errors.js';
import { OptionReader } from '../../common/option-reader.js';
import { isTicketField } from '../../store/ticket-fields.js';
import type { Claim } from '../../store/lock-store.js';

/** What kind of hold it is. That passes from the detached lock to the resumed one. */
export type Kind = Pick<Claim, 'mode' | 'permits' | 'share'>;

const KIND_OPTIONS = ['mode', 'permits', 'weight', 'strictPermits'];

/** What a ticket says. Its times count from its own expiry, which Redis knows, so no two clocks are compared. */
export interface TicketTerms {
  readonly keys: Keys;
  /** Those of `keys` that are other spellings of a key that the caller wrote. */
  readonly spellings?: readonly string[];
  readonly kind: Kind;
  readonly fenced: boolean;
  /** How long after the expiry `maxHoldTime` ends. */
  readonly limitAfter: number | undefined;
  /** How long before the expiry `holdAtLeast` ends. */
  readonly keepBefore: number | undefined;
}

// A stored format: `lt1.<secret>.<terms>.<key>.<key>…`, each part in base64url.
// A key that is there twice is another spelling.
const START = /^lt1\.[\w-]{22}\.([\w-]{1,400})\./;
const SECRET_BYTES = 16;
const LONGEST_KEY = Math.ceil((MOST_BYTES * 4) / 3);
// Room for each key's other spellings.
const MOST_PARTS = MOST_KEYS * 7;
const LONGEST = 500 + MOST_PARTS * (LONGEST_KEY + 1);

const encode = (text: string): string => Buffer.from(text).toString('base64url');

export function writeTicket({
  keys,
  spellings = [],
  kind,
  fenced,
  limitAfter,
  keepBefore,
}: TicketTerms): string {
  const terms = {
    mode: kind.mode,
    permits: kind.permits || undefined,
    weight: kind.share?.weight,
    strictPermits: kind.share?.strict,
    fenced: fenced || undefined,
    limitAfter,
    keepBefore,
  };
  const parts = [JSON.stringify(terms), ...keys, ...spellings].map(encode);
  for (;;) {
    const ticket = ['lt1', randomBytes(SECRET_BYTES).toString('base64url'), ...parts].join('.');
    // About one in 180,000 hashes to what looks like a client's name, which a recovery would misjudge.
    if (isTicketField(ownerOf(ticket))) return ticket;
  }
}

/** The text comes from a client. Its error has no cause, which might quote a part of a real ticket. */
export function readTicket(text: unknown): TicketTerms {
  try {
    return parse(text);
  } catch {
    throw new LockKeyError('resume needs a ticket, as lock.detach() gave it', { fromRequest: true });
  }
}

/** Who holds a detached lock. A hash, so that Redis shows no ticket, and an edited one holds nothing. */
export function ownerOf(ticket: string): string {
  const hash = createHash('sha256').update(ticket).digest();
  const uuid = hash.toString('hex', 0, 16).replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
  return `${uuid}:${hash.readUIntBE(16, 6)}`;
}

function parse(text: unknown): TicketTerms {
  const start = typeof text === 'string' && text.length <= LONGEST && START.exec(text);
  if (!start) throw new SyntaxError();
  const parts = text.slice(start[0].length).split('.', MOST_PARTS + 1);
  const named = parts.map((part) => parseKey(decode(part))).sort();
  const keys = [...new Set(named)];
  const spellings = [...new Set(named.filter((key, at) => key === named[at - 1]))];
  const written = keys.length - spellings.length;
  if (parts.length > MOST_PARTS || written < 1 || written > MOST_KEYS) throw new SyntaxError();
  const terms: unknown = JSON.parse(decode(start[1]!));
  const read = new OptionReader(terms, [...KIND_OPTIONS, 'fenced', 'limitAfter', 'keepBefore']);
  const options = Object.fromEntries(KIND_OPTIONS.map((name) => [name, read.raw(name)]));
  const { mode, permits, share } = parseOptions(options, undefined);
  return {
    keys: keys as unknown as Keys,
    spellings: spellings.length > 0 ? spellings : undefined,
    kind: { mode, permits, share },
    fenced: read.flag('fenced') ?? false,
    limitAfter: read.duration('limitAfter', { min: 0 }),
    keepBefore: read.duration('keepBefore', { min: 0 }),
  };
}

function decode(part: string): string {
  const text = part.length <= LONGEST_KEY && Buffer.from(part, 'base64url').toString();
  // Node skips what is no base64.
  if (!text || encode(text) !== part) throw new SyntaxError();
  return text;
}
