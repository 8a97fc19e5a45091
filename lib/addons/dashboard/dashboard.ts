import type { IncomingHttpHeaders } from 'node:http';
import { parseKey } from '../../lock/keys.js';
import { LockError, LockUsageError, messageOf, quote } from '../../common/errors.js';
import { escaped } from '../../common/escaped.js';
import type { LockService } from '../../nest/lock.service.js';
import type { LockExplanation } from '../../reports/views.js';
import { isOutageError } from '../../store/store-error.js';
import { ASSETS } from './bundle/assets.generated.js';
import { isFromOwnPage } from './own-page.js';
import { MOST_FOUND, type Readings, type Refusal, type Released } from './protocol.js';
import { search } from './search.js';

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
    if (!this.allowRelease) return json(403, { message: 'The page is read-only without allowRelease: true' });
    if (!isFromOwnPage(headers)) return json(403, { message: 'A release must come from the page itself' });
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
    return { locks: locks.filter((lock) => lock !== null), allowRelease: this.allowRelease };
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
