import type { LockOverview } from '../../../reports/views.js';
import { MOST_FOUND, type Readings } from '../protocol.js';
import type { Place } from './place.js';
import { attempt } from './reading.js';
import * as server from './server.js';

// A search is repeated, but keeps Redis scanning for no more than a tenth of the time.
const REST_AFTER_A_SCAN = 9;
// Behind most proxies a scan always fails.
const REST_AFTER_A_FAILURE = 10_000;

/** All that the page shows of one place. It is replaced as a whole, so that no part is older than the rest. */
export interface Snapshot {
  /** Only the overview's own place fails without it. */
  readonly overview?: LockOverview;
  readonly keys?: Readings['keys'];
  readonly search?: Search;
}

export interface Search {
  readonly scan: Scan;
  /** The scan is that of an earlier snapshot. */
  readonly reused: boolean;
  /** More keys may match than were read. */
  readonly partial: boolean;
}

interface Scan {
  readonly value?: Readings['search'];
  readonly failure?: server.Failure;
  readonly at: number;
  readonly nextAt: number;
}

export async function readPlace(
  { key, search }: Place,
  signal: AbortSignal,
  last?: Snapshot,
): Promise<Snapshot> {
  if (!key && !search) return { overview: await server.overview(signal) };
  if (!key) return readSearch(search, signal, last?.search?.scan);
  // In this order, so that a deadlock which has ended cannot stand above the holder who came after it.
  const keys = await server.explain(key, signal);
  return { keys, overview: (await attempt(server.overview(signal))).value };
}

async function readSearch(typed: string, signal: AbortSignal, last?: Scan): Promise<Snapshot> {
  const text = typed.trim() || typed;
  const reused = last !== undefined && Date.now() < last.nextAt;
  const [{ value: overview }, scan] = await Promise.all([
    attempt(server.overview(signal)),
    reused ? last : scanFor(text, signal),
  ]);
  const reported = overview ? [...overview.mostAwaited, ...overview.longestHolds].map(({ key }) => key) : [];
  const matches = [...new Set([...reported, ...(scan.value?.keys ?? [])])].filter((key) =>
    key.includes(text),
  );
  // The text itself is tried too: a scan may end before it gets there, and most proxies have none.
  const wanted = [...new Set([typed, text, ...matches.slice(0, MOST_FOUND)])].sort();
  const keys = await server.explainFound(wanted, signal);
  // The scan stopped at its first keys, and now that those are free it has to find the next.
  if (reused && keys.locks.length === 0 && scan.value?.keys.length === MOST_FOUND)
    return readSearch(typed, signal);
  const partial = matches.length > MOST_FOUND || scan.value?.complete === false;
  return { overview, keys, search: { scan, reused, partial } };
}

async function scanFor(text: string, signal: AbortSignal): Promise<Scan> {
  const answer = await attempt(server.search(text, signal));
  const at = Date.now();
  return {
    ...answer,
    at,
    nextAt: at + (answer.value ? REST_AFTER_A_SCAN * answer.value.took : REST_AFTER_A_FAILURE),
  };
}
