import * as v from 'valibot';
import { MODES } from '../common/mode.js';
import type { Posted } from '../store/report-board.js';
import type { HoldsPart, Report, WaitsPart } from './format.js';

// Unknown fields are ignored, as a later release may add some.

const finite = v.pipe(v.number(), v.finite());
const amount = v.pipe(finite, v.minValue(0));
const mode = v.picklist(MODES);
const call = { key: v.string(), mode, name: v.optional(v.string()), method: v.optional(v.string()) };

/** Drops the entries that do not fit, so that a bad one does not hide the others. */
function validEntries<T>(entry: v.GenericSchema<T>): v.GenericSchema<unknown[], T[]> {
  return v.pipe(
    v.array(v.unknown()),
    v.transform((entries) => entries.filter((each) => v.is(entry, each))),
  );
}

const HOLDS: v.GenericSchema<string, HoldsPart> = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({
    total: amount,
    cut: v.boolean(),
    entries: validEntries(v.object({ ...call, owner: v.string(), heldFor: amount })),
  }),
);

const WAITS: v.GenericSchema<string, WaitsPart> = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({
    instance: v.string(),
    pid: amount,
    total: amount,
    cut: v.boolean(),
    groups: validEntries(v.object({ ...call, count: amount, longestWait: amount })),
    blocked: validEntries(
      v.object({
        ...call,
        id: amount,
        permits: amount,
        weight: amount,
        throws: v.boolean(),
        holds: v.array(v.object({ key: v.string(), owner: v.string(), mode, weight: amount })),
        behind: v.optional(v.array(amount)),
        seen: v.optional(v.object({ at: finite, since: finite })),
      }),
    ),
  }),
);

/** For a read of the waits alone. */
const NO_HOLDS = JSON.stringify({ total: 0, cut: false, entries: [] });

/** Drops the reports that it cannot read. */
export function parseReports(posted: Posted[]): Report[] {
  return posted.flatMap(({ clientId, at, age, ...texts }) => {
    const holds = v.safeParse(HOLDS, texts.holds || NO_HOLDS);
    const waits = v.safeParse(WAITS, texts.waits);
    return holds.success && waits.success
      ? { clientId, at, age, holds: holds.output, waits: waits.output }
      : [];
  });
}
