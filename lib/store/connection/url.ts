import type { RedisOptions } from 'ioredis';
import { LockUsageError } from '../../common/errors.js';

export interface Host {
  host: string;
  port: number;
}

/** What a URL names. Every other form is left to ioredis to read. */
export type Address =
  | { kind: 'server'; url: string; hasHost: boolean }
  | { kind: 'sentinel'; options: RedisOptions }
  | { kind: 'cluster'; nodes: Host[]; options: RedisOptions };

const PARTS = /^(?:([a-z+]+):\/\/|\/\/)?([^/?#]*)([^?#]*)(?:\?([^#]*))?(#.*)?$/is;
const SCHEME = /^(rediss?)(?:\+(sentinel|cluster))?$/;
const HOST = /^(?:\[([\da-f:.]+)\]|([^\s:[\],]+))(?::(\d+))?$/i;
// An `@` elsewhere behind the host is more likely the end of a password that was not encoded.
const TEXT_PARAMETER = /^(?:(?:sentinel)?(?:password|username)|connectionName|keyPrefix|name)=/i;
const ENCODE = 'percent-encode special characters in the user name and password, as encodeURIComponent does';

/** No part of an address is ever shown, as any part may be a piece of the password. */
export function badAddress(cause: string): never {
  throw new LockUsageError(`redis is not a usable address: ${cause}`);
}

/** `docker run --env-file` and others pass on the quotes of an env file. */
export function refuseQuotes(value: unknown): void {
  if (typeof value === 'string' && /^\s*\\?["'`‘“]/.test(value))
    badAddress('it has quotes around it, as an env file can leave them; remove the quotes');
}

export function badClusterDatabase(): never {
  return badAddress(
    'a Cluster has only database 0; for another one on Valkey, give one node as redis://host:port/database',
  );
}

export function parseUrl(text: string): Address {
  refuseQuotes(text);
  if (/^\/(?!\/)/.test(text)) return { kind: 'server', url: text, hasHost: true };
  const [, givenScheme, authority = '', path = '', query = '', fragment = ''] = PARTS.exec(text)!;
  const [, base, topology] =
    SCHEME.exec(givenScheme?.toLowerCase() ?? 'redis') ??
    badAddress('a URL begins with redis://, redis+sentinel:// or redis+cluster://, or rediss for TLS');
  const parameters = query.split('&').filter(Boolean);
  if ([path, fragment, ...parameters.filter((each) => !TEXT_PARAMETER.test(each))].join().includes('@')) {
    badAddress(`it has an @ behind a /, ? or #, so its host is unclear; ${ENCODE}`);
  }
  const at = authority.lastIndexOf('@');
  const hosts = authority.slice(at + 1);
  const login = loginOf(authority.slice(0, Math.max(at, 0)));

  if (!topology) {
    if (hosts.includes(',')) badAddress('several hosts need redis+sentinel:// or redis+cluster://');
    const url = givenScheme ? base + text.slice(givenScheme.length) : text;
    if (!URL.canParse(givenScheme ? url : `redis://${url.replace(/^\/\//, '')}`) || url.endsWith('://')) {
      badAddress(`it is not of the form redis://[user:password@]host[:port][/database]; ${ENCODE}`);
    }
    if (givenScheme) databaseOf(path.slice(1));
    // ioredis would take the path for that of a socket.
    else if (path.length > 1 && !text.startsWith('//')) badAddress('a URL with a path begins with redis://');
    return { kind: 'server', url, hasHost: hosts !== '' };
  }

  if (fragment) badAddress(`it has a #; ${ENCODE}`);
  const tls = base === 'rediss' ? {} : undefined;
  const options = { ...login, tls };
  if (topology === 'cluster') {
    if (databaseOf(path.slice(1))) badClusterDatabase();
    const nodes = hostsOf(hosts, 6379);
    return { kind: 'cluster', nodes, options: { ...options, ...optionsOf(parameters, ['family']) } };
  }
  const [name, ...rest] = path.slice(1).split('/');
  if (!name) badAddress('the name of the master is missing, as in redis+sentinel://host:26379/mymaster');
  return {
    kind: 'sentinel',
    options: {
      ...options,
      ...optionsOf(parameters, ['sentinelUsername', 'sentinelPassword', 'family']),
      sentinels: hostsOf(hosts, 26379),
      name: decode(name),
      db: databaseOf(rest.join('/')),
      enableTLSForSentinelMode: tls !== undefined,
      sentinelTLS: tls,
    },
  };
}

export function checkPort(port: unknown): number {
  refuseQuotes(port);
  const number = Number(port);
  if (Number.isInteger(number) && number > 0 && number < 65_536) return number;
  return badAddress('a port is a whole number from 1 to 65535');
}

function hostsOf(list: string, defaultPort: number): Host[] {
  return list.split(',').map((entry) => {
    const [, ipv6, name, port = defaultPort] =
      HOST.exec(entry.trim()) ?? badAddress('its hosts are not of the form host:port,host:port');
    return { host: (ipv6 ?? name)!, port: checkPort(port) };
  });
}

function loginOf(text: string): RedisOptions {
  const [username = '', ...password] = text.split(':');
  return { username: decode(username) || undefined, password: decode(password.join(':')) || undefined };
}

function databaseOf(text: string): number {
  return /^\d*\/?$/.test(text) ? parseInt(text) || 0 : badAddress('its database is not a number');
}

// Not URLSearchParams, which would turn the + of a password into a space.
function optionsOf(parameters: string[], allowed: string[]): RedisOptions {
  const entries = parameters.map((parameter) => {
    const [, name = '', value = ''] = /^(\w+)=(.*)$/s.exec(parameter) ?? [];
    if (!allowed.includes(name)) badAddress(`its query takes only ${allowed.join(', ')}; ${ENCODE}`);
    if (name !== 'family') return [name, decode(value)];
    return [name, /^[046]$/.test(value) ? Number(value) : badAddress('family is 0, 4 or 6')];
  });
  return Object.fromEntries(entries) as RedisOptions;
}

function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return badAddress(`it has a % that begins no escape; ${ENCODE}`);
  }
}
