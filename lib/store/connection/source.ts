import { Cluster, type ClusterNode, type ClusterOptions, Redis, type RedisOptions } from 'ioredis';
import { LockUsageError } from '../../common/errors.js';
import type { Log } from '../../common/logger.js';
import { seedsOf } from './ioredis-internals.js';
import { badAddress, badClusterDatabase, checkPort, parseUrl, refuseQuotes } from './url.js';

export type Client = Redis | Cluster;

/** A Cluster: some of its nodes, and the options of an ioredis `Cluster`. */
export interface ClusterSource extends ClusterOptions, Pick<RedisOptions, 'username' | 'password' | 'tls'> {
  nodes: readonly ClusterNode[] | string;
}

/** A URL, ioredis options (Sentinel included), the nodes of a Cluster, or an ioredis `Redis` or `Cluster`. */
export type RedisSource = string | RedisOptions | ClusterSource | Redis | Cluster;

// ioredis would resolve the names first, and then check the certificates against IP addresses.
export const KEEP_NAMES: ClusterOptions = { dnsLookup: (name, done) => done(null, name) };

export function isCluster(client: Client): client is Cluster {
  return client.isCluster;
}

/** A client that stands for the source. It is only ever copied, so one that the user passed in stays as it is. */
export function templateFor(source: unknown, log: Log): Client {
  let hostless = false;
  const template = read(source, () => (hostless = true));
  if (hostless) {
    log.warn(
      'The redis option names no host, so each replica locks on its own localhost and excludes no other',
    );
  }
  return template;
}

export function keyPrefixOf(template: Client): string {
  return String(template.options.keyPrefix ?? '');
}

/** The Cluster of which the server has turned out to be a node, unless it has no address to start from. */
export function clusterAround({ options }: Redis): Cluster | undefined {
  const { host, port, path, sentinels, Connector } = options;
  return path || sentinels || Connector ? undefined : clusterOf([{ host, port }], { redisOptions: options });
}

function read(source: unknown, onNoHost: () => void): Client {
  if (typeof source === 'string' && source.trim() !== '') return fromUrl(source.trim(), onNoHost);
  if (typeof source === 'object' && source !== null && !Array.isArray(source)) {
    if ('sendCommand' in source && 'isCluster' in source && 'status' in source)
      return fromClient(source as Client);
    // ioredis would ignore these and connect to localhost.
    if (!['url', 'socket', 'duplicate', 'then'].some((name) => name in source)) {
      const options = source as ClusterSource & RedisOptions;
      const namesServer = options.host || options.path || options.sentinels;
      const clustered = 'nodes' in source && (options.nodes != null || !namesServer);
      if (clustered && namesServer) badAddress('it has both nodes and a host, path or sentinels');
      return clustered ? fromNodes(options, onNoHost) : fromOptions(options, onNoHost);
    }
  }
  // The value is not shown, as it may hold a password.
  throw new LockUsageError(
    'redis must be a URL, ioredis options such as { host, port }, { nodes } for a Cluster, or an ioredis Redis or ' +
      `Cluster; ${source === undefined || typeof source === 'string' ? 'it is not set' : `got another ${typeof source}`}`,
  );
}

function fromClient(client: Client): Client {
  // ioredis uses a seed's database for that one node, and database 0 on the others.
  for (const seed of isCluster(client) ? seedsOf(client) : []) {
    const { db } =
      typeof seed === 'string' ? new Redis(seed, { lazyConnect: true }).options : (seed as RedisOptions);
    if (Number(db ?? 0) !== 0 && Number(db) !== Number((client as Cluster).options.redisOptions?.db))
      badClusterDatabase();
  }
  return client;
}

function fromUrl(text: string, onNoHost: () => void): Client {
  const address = parseUrl(text);
  if (address.kind === 'cluster') return clusterOf(address.nodes, { redisOptions: address.options });
  if (address.kind === 'sentinel') return fromOptions(address.options, onNoHost);
  if (!address.hasHost) onNoHost();
  return new Redis(address.url, { lazyConnect: true });
}

function fromOptions(options: RedisOptions, onNoHost: () => void): Redis {
  const { sentinels, name, path, Connector, db } = options;
  for (const value of [path, db, sentinels && name]) refuseQuotes(value);
  if (sentinels) {
    if (!Array.isArray(sentinels) || sentinels.length === 0) badAddress('sentinels lists no { host, port }');
    if (!name) badAddress('sentinels need the name of their master');
    for (const sentinel of sentinels) checkHost(sentinel, onNoHost);
  } else if (!path && !Connector) {
    checkHost(options, onNoHost);
  }
  if (db && !/^\d+$/.test(String(db).trim())) badAddress('db is not a number');
  return new Redis({ ...options, lazyConnect: true });
}

function fromNodes(source: ClusterSource & RedisOptions, onNoHost: () => void): Cluster {
  const { nodes, username, password, tls, db, ...rest } = source;
  const list: unknown = typeof nodes === 'string' ? nodes.split(',') : nodes;
  if (!Array.isArray(list) || list.length === 0) badAddress('nodes lists no node');
  // Other Nest modules keep the Cluster's options under `options`.
  const options: ClusterOptions = { ...rest, ...(source as { options?: ClusterOptions }).options };
  const redisOptions: RedisOptions = { username, password, tls, ...options.redisOptions };
  checkDatabases(db, redisOptions.db, rest.redisOptions?.db);
  const seeds = list.map((node: ClusterNode) => {
    checkDatabases((node as RedisOptions | null)?.db);
    if (typeof node === 'number') return checkPort(node);
    if (typeof node !== 'string') return checkHost(node ?? badAddress('nodes has an empty entry'), onNoHost);
    const seed = node.trim() ? fromUrl(node.trim(), onNoHost) : badAddress('nodes has an empty entry');
    if (isCluster(seed) || seed.options.sentinels) badAddress('each of nodes is the address of one node');
    checkDatabases(seed.options.db);
    // ioredis would use these for that one node, and none for the nodes that it finds.
    redisOptions.username ??= seed.options.username;
    redisOptions.password ??= seed.options.password;
    redisOptions.tls ??= seed.options.tls;
    return { host: seed.options.host, port: seed.options.port };
  });
  return clusterOf(seeds, { ...options, redisOptions });
}

function checkDatabases(...databases: unknown[]): void {
  if (databases.some((db) => Number(db ?? 0) !== 0)) badClusterDatabase();
}

function checkHost<T extends { host?: unknown; port?: unknown }>(address: T, onNoHost: () => void): T {
  const { host, port } = address;
  refuseQuotes(host);
  if (!host) onNoHost();
  // A failed look-up would print it.
  else if (/[/@,]|^[^:]*:[^:]*$/.test(String(host))) badAddress('host is one name, without a port or a URL');
  if (port !== undefined) checkPort(port);
  return address;
}

function clusterOf(nodes: ClusterNode[], options: ClusterOptions): Cluster {
  return new Cluster(nodes, { ...(options.redisOptions?.tls && KEEP_NAMES), ...options, lazyConnect: true });
}
