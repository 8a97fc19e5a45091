import { MOST_FOUND, PROOF, type Readings, type Refusal, type Released } from '../protocol.js';

const TIMEOUT = 20_000;
// Well within the 8 KB that proxies allow for a request's first line.
const LONGEST_QUERY = 4000;

const SIGN_IN = 'Reload the page to sign in again';

type Query = [name: string, value: string][];

/** Why a request failed, in an operator's words. */
export class Failure extends Error {
  constructor(
    readonly title: string,
    detail: string,
    /** It was turned away, and so is known to have changed nothing. */
    readonly refused = false,
  ) {
    super(detail);
  }
}

async function ask<T>(query: Query, init: RequestInit = {}): Promise<T> {
  // Not a relative URL: fetch refuses one on a page whose address has a password in it.
  const url = `${location.origin}${location.pathname}?${new URLSearchParams(query)}`;
  const signal = AbortSignal.any([AbortSignal.timeout(TIMEOUT), ...(init.signal ? [init.signal] : [])]);
  const response = await fetch(url, { ...init, signal, redirect: 'manual' }).catch(() => {
    throw new Failure(
      'The application does not answer',
      'It is down or hangs, or this device cannot reach it',
    );
  });
  const body: unknown = await response.json().catch(() => undefined);
  if (response.ok && body) return body as T;

  const { status, type, headers } = response;
  const { outage, message = `Status ${status}` } = (body ?? {}) as Partial<Refusal>;
  if (outage) throw new Failure('Redis is away', message);
  const loginPage = response.ok && headers.get('content-type')?.includes('html');
  if (status === 401 || type === 'opaqueredirect' || loginPage)
    throw new Failure('You are not signed in', SIGN_IN, true);
  // What Nest answers for a guard that returns false, as most do once a session has ended.
  if (status === 403 && outage === undefined)
    throw new Failure('You are not signed in, or not allowed', SIGN_IN, true);
  // A timeout of the application's does not stop the work behind it.
  const refused = status >= 400 && status < 500 && status !== 408;
  throw new Failure(refused ? 'The request was refused' : 'The request failed', message, refused);
}

export function overview(signal: AbortSignal): Promise<Readings['overview']> {
  return ask([['read', 'overview']], { signal });
}

export function search(text: string, signal: AbortSignal): Promise<Readings['search']> {
  return ask(Object.entries({ read: 'search', text }), { signal });
}

export function explain(key: string, signal: AbortSignal): Promise<Readings['keys']> {
  return ask(Object.entries({ read: 'keys', key }), { signal });
}

export async function explainFound(keys: string[], signal: AbortSignal): Promise<Readings['found']> {
  const query: Query = [['read', 'found'], ...keys.map((key): Query[0] => ['key', key])];
  const fits = keys.length <= MOST_FOUND && String(new URLSearchParams(query)).length <= LONGEST_QUERY;
  if (fits || keys.length === 1) return ask(query, { signal });
  const half = keys.length >> 1;
  const first = await explainFound(keys.slice(0, half), signal);
  const second = await explainFound(keys.slice(half), signal);
  return { ...second, locks: [...first.locks, ...second.locks] };
}

export function release(key: string, owner: string): Promise<Released> {
  const proof = crypto.getRandomValues(new Uint32Array(4)).join('-');
  document.cookie = `${PROOF}=${proof}; SameSite=Strict; Max-Age=60`;
  return ask(Object.entries({ key, owner }), { method: 'POST', headers: { [PROOF]: proof } });
}
