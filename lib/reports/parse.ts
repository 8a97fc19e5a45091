import { MODES } from '../common/mode.js';
import type { Posted } from '../store/report-board.js';
import type { HoldsPart, Report, WaitsPart } from './format.js';

type Test = (value: unknown) => boolean;

const text: Test = (value) => typeof value === 'string';
const flag: Test = (value) => typeof value === 'boolean';
const amount: Test = (value) => Number.isFinite(value) && (value as number) >= 0;
const mode: Test = (value) => MODES.some((each) => each === value);

function optional(test: Test): Test {
  return (value) => value === undefined || test(value);
}

function listOf(test: Test): Test {
  return (value) => Array.isArray(value) && value.every(test);
}

/** Further fields are allowed, as a later release may add some. */
function shape(fields: Record<string, Test>): Test {
  const tests = Object.entries(fields);
  return (value) => tests.every(([field, test]) => test((value as Record<string, unknown> | null)?.[field]));
}

const part = { total: amount, cut: flag };
const call = { key: text, mode, name: optional(text) };
const isHoldsPart = shape({ ...part, entries: Array.isArray });
const isWaitsPart = shape({
  ...part,
  instance: text,
  pid: amount,
  groups: Array.isArray,
  blocked: Array.isArray,
});
const isHeld = shape({ ...call, owner: text, heldFor: amount });
const isGroup = shape({ ...call, count: amount, longestWait: amount });
const isBlocked = shape({
  ...call,
  id: amount,
  permits: amount,
  weight: amount,
  throws: flag,
  holds: listOf(shape({ key: text, owner: text, mode, weight: amount })),
  behind: optional(listOf(amount)),
  seen: optional(shape({ at: Number.isFinite, since: Number.isFinite })),
});

const NO_HOLDS: HoldsPart = { total: 0, cut: false, entries: [] };

/** Leaves out each report and each entry that it cannot read, so that a bad one does not hide the others. */
export function parseReports(posted: Posted[]): Report[] {
  return posted.flatMap(({ clientId, at, age, ...texts }) => {
    const holds = texts.holds ? parse<HoldsPart>(texts.holds, isHoldsPart) : NO_HOLDS;
    const waits = parse<WaitsPart>(texts.waits, isWaitsPart);
    if (!holds || !waits) return [];
    return {
      clientId,
      at,
      age,
      holds: { ...holds, entries: holds.entries.filter(isHeld) },
      waits: { ...waits, groups: waits.groups.filter(isGroup), blocked: waits.blocked.filter(isBlocked) },
    };
  });
}

function parse<T>(json: string, test: Test): T | undefined {
  try {
    const value: unknown = JSON.parse(json);
    return test(value) ? (value as T) : undefined;
  } catch {
    return undefined;
  }
}
