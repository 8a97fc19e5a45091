import type { IncomingHttpHeaders } from 'node:http';
import { LockError, LockUsageError, messageOf, quote } from '../../common/errors.js';
import { escaped } from '../../common/escaped.js';
import type { Engine } from '../../engine.js';
import { parseKey } from '../../lock/keys.js';
import type { LockService } from '../../nest/lock.service.js';
import type { LockExplanation } from '../../reports/views.js';
import { isOutageError, type StoreError } from '../../store/store-error.js';
import { ASSETS } from './bundle/assets.generated.js';
import { MOST_FOUND, PROOF, type Readings, type Refusal, type Released } from './protocol.js';

export interface Answer {
  readonly status: number;
  readonly type: string;
  readonly body: string;
}

/** Answers the page's requests, once they have passed the guards. */
export class Dashboard {
  constructor(
    private readonly locks: LockService,
    private readonly allowRelease: boolean,
  ) {}

  async show(query: URLSearchParams): Promise<Answer> {
    if (query.has('read')) return answer(this.read(query));
    const asset = ASSETS.get(query.get('asset') ?? 'page');
    return asset ? { status: 200, ...asset } : json(404, { message: 'The page has no such asset' });
  }

  async release(
    query: URLSearchParams,
    headers: IncomingHttpHeaders,
    sender = 'an unknown address',
  ): Promise<Answer> {
    if (!this.allowRelease) return forbidden('The page is read-only without allowRelease: true');
    if (!isFromOwnPage(headers)) return forbidden('A release must come from the page itself');
    return answer(this.force(query, sender));
  }

  private async read(query: URLSearchParams): Promise<Readings[keyof Readings]> {
    switch (query.get('read')) {
      case 'overview':
        return this.locks.overview();
      case 'keys':
        return this.explain(query.getAll('key'), (key) => this.locks.explain(key));
      case 'found':
        return this.explain(query.getAll('key'), (key) => this.locks.explain(key).catch(skipOtherData));
      case 'search':
        return search(this.locks.engine, query.get('text') ?? '');
      default:
        throw new LockUsageError('read must be one of overview, keys, found, search');
    }
  }

  private async explain(
    keys: string[],
    read: (key: string) => Promise<LockExplanation | null>,
  ): Promise<Readings['keys']> {
    if (keys.length > MOST_FOUND) throw new LockUsageError(`one request reads ${MOST_FOUND} keys at most`);
    const locks = await Promise.all(keys.map(read));
    const { keyPrefix } = this.locks.engine.settings;
    return { locks: locks.filter((lock) => lock !== null), allowRelease: this.allowRelease, keyPrefix };
  }

  private async force(query: URLSearchParams, sender: string): Promise<Released> {
    const key = parseKey(query.get('key'));
    const owner = query.get('owner');
    if (!owner) throw new LockUsageError('a release must name its owner', { key });
    const log = (outcome: string): void =>
      this.locks.engine.callbacks.warn(
        escaped(
          `Lock ${quote(key)}: the dashboard was asked by ${quote(sender)} to release ${quote(owner)}: ${outcome}`,
        ),
      );
    try {
      const released = await this.locks.forceRelease(key, { owner });
      log(released ? 'released' : 'it no longer held the lock');
      return { released };
    } catch (error) {
      log(`failed: ${messageOf(error)}`);
      throw error;
    }
  }
}

function skipOtherData(error: unknown): null {
  if (error instanceof LockUsageError) return null;
  throw error;
}

function json(status: number, value: Readings[keyof Readings] | Released | Refusal): Answer {
  return { status, type: 'application/json', body: JSON.stringify(value) };
}

function forbidden(message: string): Answer {
  return json(403, { message, outage: false });
}

/** An operator needs the cause, which the application's filters would hide. */
async function answer(work: Promise<Readings[keyof Readings] | Released>): Promise<Answer> {
  try {
    return json(200, await work);
  } catch (error) {
    if (!(error instanceof LockError)) throw error;
    return json(error.code === 'LOCK_UNAVAILABLE' ? 503 : 400, {
      message: error.message,
      outage: isOutageError(error),
    });
  }
}

/**
 * Whether the page itself sent this, and not another site through the operator's browser. A header of our own stops
 * forms, but not a script that the application's CORS lets in. Browsers name the sender over HTTPS and on localhost.
 * Elsewhere the header must match a cookie, which another site cannot set; `Host` would not survive a proxy.
 */
function isFromOwnPage(headers: IncomingHttpHeaders): boolean {
  const proof = headers[PROOF];
  if (!proof) return false;
  const sender = headers['sec-fetch-site'];
  if (sender) return sender === 'same-origin';
  return (headers.cookie ?? '').split(/; */).includes(`${PROOF}=${proof}`);
}

const SCAN_TIME = 2000;

/** Asks the store, as reports do not name every lock. It stops at enough keys, or when its time is up. */
export async function search({ store }: Engine, text: string): Promise<Readings['search']> {
  const options = { containing: parseKey(text), signal: AbortSignal.timeout(SCAN_TIME) };
  const keys: string[] = [];
  const startedAt = performance.now();
  const found = (complete: boolean): Readings['search'] => ({
    keys,
    complete,
    took: performance.now() - startedAt,
  });
  try {
    for await (const { key } of store.directory.list('', options)) {
      if (keys.length === MOST_FOUND) return found(false);
      keys.push(key);
    }
  } catch (error) {
    throw (error as StoreError).toLockError(undefined);
  }
  return found(!options.signal.aborted);
}
