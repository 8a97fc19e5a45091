import { MOST_FOUND, PROOF, type Readings, type Refusal, type Released } from '../protocol.js';

const TIMEOUT = 20_000;
// Well within the 8 KB that proxies allow for a request's first line.
const LONGEST_QUERY = 4000;

type Query = [name: string, value: string][];

/** Why a request failed, in an operator's words. */
export class Failure extends Error {
  constructor(
    readonly title: string,
    detail: string,
  ) {
    super(detail);
  }
}

async function ask<T>(query: Query, init: RequestInit = {}): Promise<T> {
  // Not a relative URL: fetch refuses one on a page whose address has a password in it.
  const url = `${location.origin}${location.pathname}?${new URLSearchParams(query)}`;
  const signal = AbortSignal.any([AbortSignal.timeout(TIMEOUT), ...(init.signal ? [init.signal] : [])]);
  const response = await fetch(url, { ...init, signal, redirect: 'manual' }).catch(() => {
    throw new Failure('The application does not answer', 'It is down, or this device cannot reach it');
  });
  const body: unknown = await response.json().catch(() => undefined);
  if (response.ok && body) return body as T;

  const { outage, message = `Status ${response.status}` } = (body ?? {}) as Partial<Refusal>;
  if (outage) throw new Failure('Redis is away', message);
  if (response.status === 401 || response.type === 'opaqueredirect') {
    throw new Failure('You are not signed in', 'Reload the page to sign in again');
  }
  throw new Failure(response.status >= 500 ? 'The request failed' : 'The request was refused', message);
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
