import type { Cluster, ClusterOptions, Redis, RedisOptions } from 'ioredis';
import { messageOf } from '../../common/errors.js';
import { StoreError } from '../store-error.js';
import { isFailedSelect, isLoginFailure } from '../faults.js';
import { hasDefault } from './ioredis-internals.js';
import { type Client, isCluster } from './source.js';

export const retryDelay = (attempt: number): number => Math.min(attempt * 50, 500);

// A copy keeps only where the server is and how to get in, so that no other setting of a user's client weakens it.
const KEPT: (keyof RedisOptions | keyof ClusterOptions)[] = [
  ...(['host', 'port', 'path', 'family', 'db', 'tls', 'username', 'password', 'connectionName'] as const),
  ...(['sentinels', 'name', 'sentinelUsername', 'sentinelPassword', 'updateSentinels', 'natMap'] as const),
  ...(['enableTLSForSentinelMode', 'sentinelTLS', 'sentinelCommandTimeout'] as const),
  ...(['dnsLookup', 'resolveSrv', 'useSRVRecords', 'slotsRefreshTimeout'] as const),
];

// Not typed as RedisOptions, as some exist only in later versions of ioredis.
const NODE_OPTIONS = {
  lazyConnect: true,
  keyPrefix: '',
  keepAlive: 10_000,
  // Otherwise a dead socket keeps the process alive for two seconds after shutdown.
  disconnectTimeout: 50,
  // A broken connection fails its commands, and the batcher decides what is sent again.
  maxRetriesPerRequest: 0,
  // A proxy may close the connection on HELLO, CLIENT or INFO. RESP3 would also let ioredis swap the socket unseen.
  protocol: 2,
  replyMapping: 'legacy',
  disableClientInfo: true,
  enableReadyCheck: false,
} as object;

/** A connection of our own, so that the user's blocking commands, transactions and `quit()` cannot stall a lock. */
export function copyOf(template: Client): Client {
  if (!isCluster(template)) {
    const { options } = template;
    return template.duplicate({
      ...onlyKept(options),
      ...NODE_OPTIONS,
      // It keeps ioredis from staying with a replica that a sentinel still takes for the master.
      enableReadyCheck: Boolean(options.sentinels && options.enableReadyCheck),
      sentinelRetryStrategy: retryDelay,
      // By default ioredis waits for ever on a sentinel that stands still, and a minute for one that has restarted.
      sentinelCommandTimeout: options.sentinelCommandTimeout ?? 1000,
      sentinelReconnectStrategy: (attempt: number) => Math.min(attempt * 500, 60_000),
      // Without it, writes go on to the old master for many seconds after a Sentinel failover.
      failoverDetector: true,
      // A connector of the user's may read any option.
      ...(options.Connector && { ...unknownTo(template), Connector: options.Connector }),
    });
  }
  const { redisOptions = {} } = template.options;
  const hasDatabase = Number(redisOptions.db ?? 0) !== 0;
  const cluster = template.duplicate([], {
    ...onlyKept(template.options),
    // The check holds a node's commands back until its SELECT has been answered.
    redisOptions: { ...onlyKept(redisOptions), ...NODE_OPTIONS, enableReadyCheck: hasDatabase },
    lazyConnect: true,
    // The check asks one random node, and waits for ever if that one stands still.
    enableReadyCheck: false,
    clusterRetryStrategy: retryDelay,
    // ioredis would resend on its own here, and a release must know when it may have run before.
    retryDelayOnFailover: 0,
    retryDelayOnClusterDown: 0,
    retryDelayOnTryAgain: 5,
    maxRedirections: 4,
  });
  return hasDatabase ? cluster.on('+node', (node: Redis) => keepOutOfDatabase0(cluster, node)) : cluster;
}

/** After a failed SELECT, ioredis would go on in database 0, where the other holders are not. */
function keepOutOfDatabase0(cluster: Cluster, node: Redis): void {
  node.on('error', (error: unknown) => {
    if (!isFailedSelect(error)) return;
    node.stream.destroy();
    if (isLoginFailure(error)) return;
    const message = `the Cluster has no database ${node.options.db}: ${messageOf(error)}`;
    cluster.emit('error', new StoreError(message, 'misuse', false));
  });
}

/** Where the server is and how to get in. */
export function keptOptions(options: object): object {
  return Object.fromEntries(Object.entries(onlyKept(options)).filter(([, value]) => value !== undefined));
}

/** ioredis gives an option that is undefined its default. */
function onlyKept(options: object): object {
  const kept: string[] = KEPT;
  return Object.fromEntries(
    Object.entries(options).map(([name, value]) => [name, kept.includes(name) ? value : undefined]),
  );
}

function unknownTo({ options }: Client): object {
  const isUnknown = (name: string): boolean => !hasDefault(name) && !/Timeout$|^monitor$/.test(name);
  return Object.fromEntries(Object.entries(options).filter(([name]) => isUnknown(name)));
}
