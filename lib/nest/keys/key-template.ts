import { types } from 'node:util';
import { Logger } from '@nestjs/common';
import { describe, LockKeyError, LockUsageError, quote } from '../../common/errors.js';
import { LOG_CONTEXT, type WarnOnce } from '../../common/logger.js';
import { usualSpelling } from '../../lock/spellings.js';

const REQUEST_PARTS = ['params', 'query', 'body', 'headers', 'user'];

interface Placeholder {
  readonly text: string;
  readonly fromRequest: boolean;
  readonly path: readonly string[];
}

export interface KeySources {
  readonly args: readonly unknown[];
  readonly request: object | undefined;
  /** What the handler's pipes have made of parts of the request, and the path of each. */
  readonly piped: readonly { readonly path: readonly string[]; readonly value: unknown }[];
}

/** The template's own fault, and never a client's, wherever the value came from. */
export class TemplateKeyError extends LockKeyError {}

/** A key with `#{…}` placeholders. Plain braces stay as they are, for Redis hash tags. */
export class KeyTemplate {
  readonly readsArguments: boolean;
  readonly readsRequest: boolean;
  private readonly parts: readonly (string | Placeholder)[];
  /** About a value of the last key that was rendered. */
  private doubt: string | undefined;
  private warnedOfMissing = false;

  constructor(
    private readonly text: string,
    private readonly method: string,
  ) {
    if (text.includes('${'))
      this.misuse('has ${…}, which would stay as it is; a placeholder is written #{0}');
    // Splitting on a group leaves the text at even places and the placeholders at odd ones.
    this.parts = text.split(/#\{([^{}]*)\}/).map((part, index) => {
      if (index % 2 === 1) return this.parsePlaceholder(part);
      return part.includes('#{') ? this.misuse('has a placeholder that is not closed') : part;
    });
    const placeholders = this.parts.filter((part) => typeof part !== 'string');
    this.readsArguments = placeholders.some(({ fromRequest }) => !fromRequest);
    this.readsRequest = placeholders.some(({ fromRequest }) => fromRequest);
  }

  /** Not when the class is loaded, as the application's logger is not there yet. */
  warnOfDoubts(name: string | undefined, once: WarnOnce): void {
    const problem = this.doubt;
    if (problem) once.warn(problem, name, () => `The key ${quote(this.text)} of ${this.method} ${problem}.`);
  }

  /** The key as it is written, and then its other spellings, if it has any. The usual one is the last. */
  render(sources: KeySources): [string, ...string[]] {
    this.doubt = undefined;
    let [written, usual, piped, usualPiped] = ['', '', '', ''];
    for (const part of this.parts) {
      const fixed = typeof part === 'string';
      const text = fixed ? part : this.fill(part, sources);
      const other = (!fixed && part.fromRequest && pipedText(part.path, text, sources)) || text;
      const usualPart = fixed ? text : usualText(text);
      written += text;
      usual += usualPart;
      piped += other;
      usualPiped += other === text ? usualPart : usualText(other);
    }
    return usual === written && piped === written ? [written] : [written, usual, piped, usualPiped];
  }

  private parsePlaceholder(inner: string): Placeholder {
    const text = `#{${inner}}`;
    const path = inner.trim().split('.');
    const root = path[0]!;
    const fromRequest = REQUEST_PARTS.includes(root);
    if ((!fromRequest && !/^(0|[1-9]\d*)$/.test(root)) || path.some((name) => !/^[^\s[\]?]+$/.test(name))) {
      this.misuse(
        `has ${text}, but a placeholder is an argument's position or one of ${REQUEST_PARTS.join(', ')}, ` +
          'and then names with dots between them, as in #{0}, #{1.customer.id} or #{params.id}',
      );
    }
    // Node gives header names in lower case.
    return { text, fromRequest, path: root === 'headers' ? path.map((name) => name.toLowerCase()) : path };
  }

  private fill({ text, fromRequest, path }: Placeholder, { args, request }: KeySources): string {
    if (fromRequest && !request) {
      this.misuse(
        `has ${text}, but this call has no HTTP request from a locked route or resolver; read an argument instead, ` +
          "as in #{0}. A field resolver needs fieldResolverEnhancers: ['interceptors']",
      );
    }
    const value = valueAt(fromRequest ? request : args, path);
    const filled = textOf(value);
    if (filled) return typeof value === 'string' ? filled : this.checked(text, value, filled);
    if (fromRequest && value === undefined) this.warnOfMissing(text);
    throw new LockKeyError(
      `${text} of ${this.method} is ${describe(value)}; it must be a non-empty string, a finite number, a bigint, ` +
        'a boolean, a valid Date, or an instance of a class with its own toString',
      { key: this.text, fromRequest },
    );
  }

  /** Nest logs no 400, and a misspelt placeholder makes every request look like the client's mistake. */
  private warnOfMissing(placeholder: string): void {
    if (this.warnedOfMissing) return;
    this.warnedOfMissing = true;
    new Logger(LOG_CONTEXT).warn(
      `A request to ${this.method} was refused, as it has no ${placeholder} for the lock's key. ` +
        'If all are, check the spelling in the key. This is logged once.',
    );
  }

  private checked(placeholder: string, value: unknown, filled: string): string {
    if (isDocument(value, filled)) {
      throw new TemplateKeyError(
        `${placeholder} of ${this.method} is a document, whose text changes with its fields; ` +
          `use its id, as in ${placeholder.slice(0, -1).trimEnd()}._id}`,
        { key: this.text },
      );
    }
    const doubt = doubtAbout(value, filled);
    if (doubt) this.doubt = `has ${doubt}`;
    return filled;
  }

  private misuse(problem: string): never {
    throw new LockUsageError(`The key ${quote(this.text)} of ${this.method} ${problem}`);
  }
}

function valueAt(root: unknown, path: readonly string[]): unknown {
  return path.reduce((value, name) => (value as Record<string, unknown> | null | undefined)?.[name], root);
}

/** What a pipe has turned the request's value into, if that is another valid one. */
function pipedText(path: readonly string[], given: string, { piped }: KeySources): string | undefined {
  for (const argument of piped) {
    if (argument.path.some((name, at) => name !== path[at])) continue;
    const value = valueAt(argument.value, path.slice(argument.path.length));
    const text = textOf(value);
    if (text && text !== given && !isDocument(value, text) && !doubtAbout(value, text)) return text;
  }
  return undefined;
}

/** A placeholder's value as text, or undefined if it has none that tells it from other values. */
function textOf(value: unknown): string | undefined {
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
function usualText(text: string): string {
  const number = Number(text);
  return Number.isSafeInteger(number) && text.trim() !== '' ? String(number) : usualSpelling(text);
}

/** By its text too, since a schema may give its documents a `toString` that makes a good key. */
function isDocument(value: unknown, text: string): boolean {
  return typeof value === 'object' && isDump(text) && ('$__' in value! || /\s_id: /.test(text));
}

/** What is wrong with a value whose text may yet be what the author meant. */
function doubtAbout(value: unknown, text: string): string | undefined {
  if (typeof value === 'object' && isDump(text) && ('id' in value! || '_id' in value!)) {
    return 'an object that prints its fields, so two versions of it may be two locks. Use its id';
  }
  return undefined;
}

function isDump(text: string): boolean {
  return text.endsWith('}') && /^(\w+ ?)?\{\s*(\}|["']?[\w$]+["']?[:=])/.test(text);
}
