import ms from 'ms';
import { describe, LockUsageError } from './errors.js';

/** Milliseconds, or text such as `'30s'` or `'30000'`. */
export type Duration = number | string;

export interface DurationRange {
  min: number;
  infinite?: boolean;
}

// Keeps sums with the clock exact in Lua.
const LONGEST = ms('100y');

/** Reads options as people and config files write them. An option that is absent reads as `undefined`. */
export class OptionReader {
  private readonly values: Record<string, unknown>;

  /** `names` are the options allowed. Errors name the lock `key`, and put `path` before an option's name. */
  constructor(
    options: unknown,
    names: readonly string[],
    private readonly about: { key?: string; path?: string } = {},
  ) {
    if (typeof options !== 'object' || options === null || Array.isArray(options)) {
      // Only the type: a connection URL in the wrong place may hold a password.
      this.fail(`options must be an object with any of ${names.join(', ')}; got ${typeof options}`);
    }
    this.values = options as Record<string, unknown>;
    for (const name of Object.keys(options)) {
      if (!names.includes(name) && this.has(name)) {
        this.fail(
          `there is no option ${describe((about.path ?? '') + name)} here; the options are ${names.join(', ')}`,
        );
      }
    }
  }

  has(name: string): boolean {
    return this.raw(name) !== undefined;
  }

  raw(name: string): unknown {
    return this.values[name] ?? undefined;
  }

  duration(name: string, range: DurationRange): number | undefined {
    return this.read(name, durationsIn(range), (value) => asDuration(value, range));
  }

  count(name: string): number | undefined {
    return this.read(name, COUNTS, asCount);
  }

  flag(name: string): boolean | undefined {
    return this.read(name, FLAG_VALUES, asFlag);
  }

  text(name: string): string | undefined {
    return this.read(name, 'a string', (value) => (typeof value === 'string' ? value : undefined));
  }

  oneOf<T extends string>(name: string, choices: readonly T[]): T | undefined {
    return this.read(name, `one of ${choices.join(', ')}`, (value) => choices.find((each) => each === value));
  }

  read<T>(name: string, allowed: string, parse: (value: unknown) => T | undefined): T | undefined {
    const value = this.raw(name);
    if (value === undefined) return undefined;
    return (
      parse(value) ?? this.fail(`${this.about.path ?? ''}${name} must be ${allowed}; got ${describe(value)}`)
    );
  }

  fail(message: string): never {
    throw new LockUsageError(message, { key: this.about.key });
  }
}

// The conversions, which the module's options share. Each gives `undefined` for a value that it cannot use.

export const COUNTS = 'a whole number of 1 or more';

export function asCount(value: unknown): number | undefined {
  const count = typeof value === 'string' ? Number(value) : value;
  return typeof count === 'number' && Number.isSafeInteger(count) && count >= 1 ? count : undefined;
}

export const LIMITS = `${COUNTS}, or Infinity`;

export function asLimit(value: unknown): number | undefined {
  return String(value).trim() === 'Infinity' ? Infinity : asCount(value);
}

export const FLAG_VALUES = 'true or false';

const FLAGS = new Map([
  ['true', true],
  ['1', true],
  ['false', false],
  ['0', false],
]);

export function asFlag(value: unknown): boolean | undefined {
  return FLAGS.get(String(value).trim().toLowerCase());
}

export function durationsIn({ min, infinite }: DurationRange): string {
  return `milliseconds or text such as '30s', from ${min} ms to ${infinite ? 'Infinity' : '100 years'}`;
}

export function asDuration(value: unknown, { min, infinite }: DurationRange): number | undefined {
  const time = typeof value === 'string' ? parseDuration(value.trim()) : value;
  if (time === Infinity && infinite) return time;
  return typeof time === 'number' && time >= min && time <= LONGEST ? Math.ceil(time) : undefined;
}

function parseDuration(text: string): number | undefined {
  if (text === 'Infinity') return Infinity;
  return text === '' ? undefined : ms(text as ms.StringValue);
}
