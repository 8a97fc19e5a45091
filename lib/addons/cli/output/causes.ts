import { unescape } from 'node:querystring';
import { LockError, messageOf, quote } from '../../../common/errors.js';

const LOGIN = /^(?:[a-z+]*:?\/\/)?[^:/?#]*:([^/?#]*)@/gi;
const PARAMETER = /password=([^&#]*)/gi;

/** An error's message, without what the user has typed: a typing mistake can put a password anywhere. */
export function causeOf(error: unknown, url = ''): string {
  const key = error instanceof LockError ? error.key : undefined;
  const message = messageOf(error)
    .slice(key === undefined ? 0 : `Lock ${quote(key)}: `.length)
    .replace(/getaddrinfo (\w+).*/s, 'its host name was not found ($1)')
    .replace(/connect ENOENT.*/s, 'there is no socket at that path');
  return passwordsIn(url).reduce((text, password) => text.replace(asWord(password), '***'), message);
}

function passwordsIn(url: string): string[] {
  const typed = [...url.matchAll(LOGIN), ...url.matchAll(PARAMETER)].map(([, password]) => password!);
  return typed.flatMap((password) => [password, unescape(password)]).filter(Boolean);
}

/** A short password that was masked inside other words could be read from the gaps. */
function asWord(text: string): RegExp {
  return new RegExp(`(?<!\\w)${text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')}(?!\\w)`, 'g');
}
