import { parseKey } from '../../lock/keys.js';
import type { Engine } from '../../engine.js';
import type { StoreError } from '../../store/store-error.js';
import { MOST_FOUND, type Readings } from './protocol.js';

const SCAN_TIME = 2000;

/** Asks the store, as reports do not name every lock. It stops at enough keys, or when its time is up. */
export async function search({ store }: Engine, text: string): Promise<Readings['search']> {
  const options = { containing: parseKey(text), signal: AbortSignal.timeout(SCAN_TIME) };
  const keys: string[] = [];
  try {
    for await (const { key } of store.directory.list('', options)) {
      if (keys.length === MOST_FOUND) return { keys, complete: false };
      keys.push(key);
    }
  } catch (error) {
    throw (error as StoreError).toLockError(undefined);
  }
  return { keys, complete: !options.signal.aborted };
}
