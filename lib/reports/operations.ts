import { parseKey } from '../lock/keys.js';
import { describe, LockKeyError } from '../common/errors.js';
import { OptionReader } from '../common/option-reader.js';
import { explanationOf } from './explanation.js';
import { clientIdOf, noticeOf } from './format.js';
import { overviewOf } from './overview.js';
import { readReports } from './reading.js';
import type { ForceReleaseOptions, LockExplanation, LockOverview } from './views.js';
import { type AcquireAnswer, errorOf, type ReleaseAnswer } from '../store/answers.js';
import type { LockInfo, Reply } from '../store/lock-store.js';
import { Pause, type StoreError } from '../store/store-error.js';
import type { Engine } from '../engine.js';

const MOST_NOTICES = 1000;

export async function inspect({ store }: Engine, key: string): Promise<LockInfo | null> {
  return store.directory.inspect(parseKey(key)).catch(rethrowFor(key));
}

export async function* list({ store }: Engine, prefix: string): AsyncIterable<LockInfo> {
  if (typeof prefix !== 'string')
    throw new LockKeyError(`A prefix must be a string; got ${describe(prefix)}`);
  try {
    yield* store.directory.list(prefix);
  } catch (error) {
    throw (error as StoreError).toLockError(undefined);
  }
}

export async function explain(engine: Engine, key: string): Promise<LockExplanation | null> {
  const info = await inspect(engine, key);
  // Who holds it is worth telling even where the reports are out of reach.
  return explanationOf(key, info, await readReports(engine.store.board).catch(() => undefined));
}

export async function overview({ store }: Engine): Promise<LockOverview> {
  return overviewOf(await readReports(store.board).catch(rethrowFor(undefined)), store.directory);
}

export async function forceRelease(
  engine: Engine,
  key: string,
  options?: ForceReleaseOptions,
): Promise<boolean> {
  const { directory, board } = engine.store;
  const only = parseOwner(options, parseKey(key));
  const seen = await inspect(engine, key);
  const owners = new Set(seen?.holders.map(({ owner }) => owner).filter((owner) => !only || owner === only));
  if (!seen || owners.size === 0) return false;
  const freed = only ? directory.evictHolder(seen, only) : directory.evict(seen);
  if (!(await freed.catch(rethrowFor(key)))) return false;
  for (const hold of engine.holds.of(key))
    if (owners.has(hold.claim.owner) && hold.leased) hold.lose('removed');
  // A holder that gets no notice hears at its next renewal.
  const elsewhere = [...owners]
    .filter((owner) => clientIdOf(owner) !== engine.clientId)
    .slice(0, MOST_NOTICES);
  await Promise.allSettled(elsewhere.map((owner) => board.notify(clientIdOf(owner), noticeOf(owner, key))));
  return true;
}

function parseOwner(options: unknown, key: string): string | undefined {
  // A number is the index that `keys.map(forceRelease)` passes.
  if (options === undefined || options === null || typeof options === 'number') return undefined;
  const reader = new OptionReader(options, ['owner'], { key });
  // `{ owner: holder?.owner }` is meant for one holder, and must not free whoever has come since.
  if (Object.hasOwn(options, 'owner') && !reader.has('owner'))
    reader.fail('owner has no value; leave it out to free every holder');
  return reader.read('owner', 'an owner as inspect shows it', (value) =>
    typeof value === 'string' ? value.trim() || undefined : undefined,
  );
}

/** Takes and frees a lock of its own, unseen by listeners. Unlike a ping, it fails on a server that refuses writes. */
export async function probe(engine: Engine): Promise<void> {
  const { store, settings } = engine;
  const owner = engine.newOwner();
  const claim = { key: `health:${owner}`, owner, mode: 'exclusive', permits: 0 } as const;
  const attempt = { claim, lease: settings.storeTimeout, fencing: false, waits: false, follows: false };
  const ask = (
    send: (reply: Reply<AcquireAnswer | ReleaseAnswer>) => void,
  ): Promise<StoreError | undefined> => new Promise(send).then(errorOf);
  const error =
    (await ask((reply) => store.acquire(attempt, reply))) ??
    (await ask((reply) => store.release(claim, 0, reply)));
  // In a pause, the check-ins show that Redis takes writes.
  if (error && !(error.cause instanceof Pause)) throw error.toLockError(undefined);
}

function rethrowFor(key: string | undefined): (error: StoreError) => Promise<never> {
  return (error) => Promise.reject(error.toLockError(key));
}
