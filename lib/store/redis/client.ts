import { type Cluster, Redis, type RedisOptions } from 'ioredis';
import { LockUsageError } from '../../common/errors.js';

export type Client = Redis | Cluster;

/** A URL, ioredis options (Sentinel included), or an ioredis `Redis` or `Cluster`. */
export type RedisSource = string | RedisOptions | Redis | Cluster;

const retryDelay = (attempt: number): number => Math.min(attempt * 50, 500);

const NODE_OPTIONS = {
  keyPrefix: '',
  stringNumbers: false,
  enableOfflineQueue: true,
  enableAutoPipelining: false,
  commandTimeout: undefined,
  reconnectOnError: null,
  keepAlive: 10_000,
  // Otherwise a dead socket keeps the process alive for two seconds after shutdown.
  disconnectTimeout: 50,
  // A broken connection fails its commands, and the batcher decides what is sent again.
  maxRetriesPerRequest: 0,
} satisfies RedisOptions;

export function isCluster(client: Client): client is Cluster {
  return client.isCluster;
}

/** A client that stands for the source. It is only ever copied, so one that the user passed in stays as it is. */
export function templateFor(source: unknown): Client {
  if (typeof source === 'string' && isAddress(source.trim())) {
    return new Redis(source.trim(), { lazyConnect: true });
  }
  if (typeof source === 'object' && source !== null && !Array.isArray(source)) {
    if ('sendCommand' in source && 'isCluster' in source && 'status' in source) return source as Client;
    // ioredis would ignore these and connect to localhost.
    const foreign = ['url', 'socket', 'duplicate', 'then'].some((name) => name in source);
    if (!foreign) return new Redis({ ...(source as RedisOptions), lazyConnect: true });
  }
  // The value is not shown, as it may hold a password.
  throw new LockUsageError(
    'redis must be a redis:// or rediss:// URL (with any special characters in the password percent-encoded), ' +
      `ioredis options such as { host, port }, or an ioredis Redis or Cluster; ${
        source === undefined || source === '' ? 'it is not set' : `got another ${typeof source}`
      }`,
  );
}

function isAddress(text: string): boolean {
  if (text.startsWith('/')) return true;
  const url = text.includes('://') ? text : `redis://${text}`;
  return /^rediss?:\/\/./.test(url) && URL.canParse(url);
}

export function keyPrefixOf(template: Client): string {
  return String(template.options.keyPrefix ?? '');
}

/** A connection of our own, so that the user's blocking commands, transactions and `quit()` cannot stall a lock. */
export function copyOf(template: Client): Client {
  if (!isCluster(template)) {
    return template.duplicate({
      ...NODE_OPTIONS,
      lazyConnect: true,
      retryStrategy: retryDelay,
      sentinelRetryStrategy: retryDelay,
      // By default ioredis waits for ever on a sentinel that stands still, and a minute for one that has restarted.
      sentinelCommandTimeout: template.options.sentinelCommandTimeout ?? 1000,
      sentinelReconnectStrategy: (attempt: number) => Math.min(attempt * 500, 60_000),
      // Without it, writes go on to the old master for many seconds after a Sentinel failover.
      failoverDetector: true,
      role: 'master',
    });
  }
  return template.duplicate([], {
    redisOptions: { ...template.options.redisOptions, ...NODE_OPTIONS },
    keyPrefix: '',
    lazyConnect: true,
    scaleReads: 'master',
    enableOfflineQueue: true,
    enableAutoPipelining: false,
    shardedSubscribers: false,
    // The check asks one random node, and waits for ever if that one stands still.
    enableReadyCheck: false,
    clusterRetryStrategy: retryDelay,
    // ioredis would resend on its own here, and a release must know when it may have run before.
    retryDelayOnFailover: 0,
    retryDelayOnClusterDown: 0,
    retryDelayOnTryAgain: 5,
    maxRedirections: 4,
  });
}
