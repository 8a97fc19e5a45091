import { describe, LockKeyError } from '../common/errors.js';
import type { Answer, LockInfo, StoreError } from '../store/lock-store.js';
import { toLockError } from './failures.js';
import { parseKey } from './keys.js';
import type { Runtime } from './runtime.js';

export async function inspect({ store }: Runtime, key: string): Promise<LockInfo | null> {
  return store.inspect(parseKey(key)).catch(rethrowFor(key));
}

export async function* list({ store }: Runtime, prefix: string): AsyncIterable<LockInfo> {
  if (typeof prefix !== 'string')
    throw new LockKeyError(`A prefix must be a string; got ${describe(prefix)}`);
  try {
    yield* store.list(prefix);
  } catch (error) {
    throw toLockError(error as StoreError, undefined);
  }
}

export async function forceRelease(runtime: Runtime, key: string): Promise<boolean> {
  const seen = await inspect(runtime, key);
  if (!seen) return false;
  await runtime.store.evict(seen).catch(rethrowFor(key));
  const owners = new Set(seen.holders.map(({ owner }) => owner));
  for (const hold of runtime.holds.of(key))
    if (owners.has(hold.claim.owner) && hold.alive) hold.lose('removed');
  return true;
}

/** Takes and frees a lock of its own, unseen by listeners. Unlike a ping, it fails on a server that refuses writes. */
export async function probe(runtime: Runtime): Promise<void> {
  const { store, settings } = runtime;
  const owner = runtime.newOwner();
  const claim = { key: `health:${owner}`, owner, mode: 'exclusive', permits: 0 } as const;
  const attempt = { claim, lease: settings.storeTimeout, fencing: false, waits: false, follows: false };
  const ask = (send: (answer: Answer) => void): Promise<void> =>
    new Promise((resolve, reject) =>
      send((error) => (error ? reject(toLockError(error, undefined)) : resolve())),
    );
  await ask((answer) => store.acquire(attempt, answer));
  await ask((answer) => store.release(claim, 0, answer));
}

function rethrowFor(key: string): (error: StoreError) => never {
  return (error) => {
    throw toLockError(error, key);
  };
}
