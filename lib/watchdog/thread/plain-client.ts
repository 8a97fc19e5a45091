import { Cluster, type ClusterNode, type ClusterOptions, Redis, type RedisOptions } from 'ioredis';
import { keptOptions } from '../../store/connection/client.js';
import { seedsOf } from '../../store/connection/ioredis-internals.js';
import { type Client, isCluster, KEEP_NAMES } from '../../store/connection/source.js';

/** A client's address and login, as data that can cross to a thread. */
export interface PlainClient {
  readonly options: RedisOptions & ClusterOptions;
  /** Set for a Cluster. */
  readonly nodes?: ClusterNode[];
  readonly keepsNames?: boolean;
}

/** Throws if an option that the connection depends on is no data. */
export function toPlain(template: Client): PlainClient {
  const plain: PlainClient = isCluster(template)
    ? plainCluster(template)
    : { options: plainOptions(template.options) };
  const path = pathOfUncloneable(plain.options) ?? pathOfUncloneable({ nodes: plain.nodes });
  if (path) throw new Error(`the client option ${path.join('.')} cannot cross to a thread, as only data can`);
  return plain;
}

export function fromPlain({ options, nodes, keepsNames }: PlainClient): Client {
  if (!nodes) return new Redis({ ...options, lazyConnect: true });
  return new Cluster(nodes, { ...options, ...(keepsNames && KEEP_NAMES), lazyConnect: true });
}

function plainOptions(options: RedisOptions): RedisOptions {
  const { keyPrefix, enableReadyCheck, Connector } = options;
  return { ...keptOptions(options), keyPrefix, enableReadyCheck, Connector };
}

function plainCluster(cluster: Cluster): PlainClient {
  const nodes = seedsOf(cluster);
  const { keyPrefix, redisOptions = {} } = cluster.options;
  const options: ClusterOptions = { ...keptOptions(cluster.options), keyPrefix };
  options.redisOptions = keptOptions(redisOptions);
  const defaults = new Cluster([], { lazyConnect: true }).options;
  const keepsNames = options.dnsLookup !== defaults.dnsLookup && leavesNamesAlone(options, nodes);
  if (keepsNames || options.dnsLookup === defaults.dnsLookup) delete options.dnsLookup;
  if (!options.useSRVRecords || options.resolveSrv === defaults.resolveSrv) delete options.resolveSrv;
  return { options, nodes, keepsNames };
}

/** Clusters with TLS are commonly given such a look-up, and the thread can make its own. It is used for the seeds alone. */
function leavesNamesAlone({ dnsLookup }: ClusterOptions, nodes: ClusterNode[]): boolean {
  return nodes.every((node) => {
    const seed = typeof node === 'object' ? node : new Redis(node as string, { lazyConnect: true }).options;
    const name = seed.host ?? 'localhost';
    let answer: string | undefined;
    dnsLookup?.(name, (_, address) => (answer = address));
    return answer === name;
  });
}

function pathOfUncloneable(value: unknown, seen = new Set<unknown>()): string[] | undefined {
  try {
    structuredClone(value);
    return undefined;
  } catch {
    seen.add(value);
  }
  for (const [name, part] of typeof value === 'object' ? Object.entries(value!) : []) {
    const path = seen.has(part) ? undefined : pathOfUncloneable(part, seen);
    if (path) return [name, ...path];
  }
  return [];
}
