import { randomUUID } from 'node:crypto';
import type { Redis } from 'ioredis';
import { messageOf } from '../../common/errors.js';
import { isCrossSlot, isLoginFailure, isPassing, isRedirection, isReply, isServerFull } from '../faults.js';
import { type Placement, rosterKey } from '../key-names.js';
import { slotOf } from '../key-slot.js';
import { SCRIPTS } from '../scripts.js';

/** What one connection has shown of the Redis behind it. */
export interface Endpoint {
  readonly placement: Placement;
  /** Whether one script may carry different keys: any on a server, those of a slot on a Cluster. */
  readonly mixesKeys: boolean;
  /** Each server that has named itself, with a key that leads to it. */
  readonly servers: ReadonlyMap<string, string>;
  /** Some keys got no answer from their server, which may be a further shard. */
  readonly incomplete?: boolean;
  /** Set for a lone master of a Cluster, whose roster and channels must be those that a Cluster client uses. */
  readonly rosterSlot?: number;
}

export const CLUSTER: Endpoint = { placement: 'cluster', mixesKeys: true, servers: new Map() };
export const IN_DOUBT: Endpoint = {
  placement: 'anywhere',
  mixesKeys: false,
  servers: new Map(),
  incomplete: true,
};

// A shard with a tenth of the keys stays unseen once in 850 connects, and one with half of them never.
const SAMPLES = 64;
const HIGHEST_SLOT = 16_383;
const IS_CLUSTER_NODE = `return string.find(redis.call('INFO', 'cluster'), 'cluster_enabled:1', 1, true)`;

/**
 * Finds out with scripts alone, as a proxy may close the connection on anything else, or answer it for one shard.
 * A proxy sends a script to the shard of its first key, so only many keys that meet one server show that it is alone.
 * Rejects if the connection fails, or if Redis cannot answer yet.
 */
export async function probeEndpoint(client: Redis, prefix: string): Promise<Endpoint> {
  // These two are in different slots, unless the prefix puts every lock in one.
  const pair = await ask(client, [`${prefix}probe:1`, `${prefix}probe:2`]);
  if (isRedirection(pair)) return CLUSTER;
  const checksSlots = isCrossSlot(pair) || isClusterDown(pair);
  if (pair instanceof Error && !checksSlots && isPassing(pair.message)) throw pair;

  // Random from the first character, as some proxies hash similar keys to one shard.
  const keys =
    checksSlots || isName(pair) ? Array.from({ length: SAMPLES }, () => prefix + randomUUID()) : [];
  const replies = await Promise.all(keys.map((key) => ask(client, [key])));
  if (replies.some(isRedirection)) return CLUSTER;
  if (keys.length > 0 && replies.every((reply) => reply instanceof Error && isPassing(reply.message))) {
    throw replies[0];
  }
  const servers = new Map(replies.flatMap((reply, at) => (isName(reply) ? [[reply, keys[at]!]] : [])));
  const endpoint: Endpoint = {
    placement: checksSlots ? 'slots' : 'anywhere',
    mixesKeys: isName(pair) && replies.every((reply) => reply === pair),
    servers,
    incomplete:
      servers.size > 0 && replies.some((reply) => reply instanceof Error && !isPassing(reply.message)),
  };
  // One server has two names if it got its first replica, or was promoted, in the midst of the probe.
  const names = isName(pair) ? new Map([...servers, [pair, `${prefix}probe:1`]]) : servers;
  if (names.size > 1 && !(await isUnchanged(client, { ...endpoint, servers: names }, prefix)))
    return probeEndpoint(client, prefix);
  return servers.size > 1 ? endpoint : placeInCluster(client, endpoint, prefix);
}

/** A Cluster's node redirects no lock if it has every slot, or the one that a tag in the prefix leads to. */
async function placeInCluster(client: Redis, endpoint: Endpoint, prefix: string): Promise<Endpoint> {
  // A server that takes keys of two slots in one script is no Cluster's node.
  if (endpoint.placement === 'anywhere' && slotOf(`${prefix}probe:1`) !== slotOf(`${prefix}probe:2`))
    return endpoint;
  const reply = await ask(client, [rosterKey(prefix, HIGHEST_SLOT)], IS_CLUSTER_NODE);
  if (isRedirection(reply)) return CLUSTER;
  if (reply instanceof Error && isPassing(reply.message)) throw reply;
  return typeof reply === 'number'
    ? { ...endpoint, placement: 'cluster', rosterSlot: HIGHEST_SLOT }
    : endpoint;
}

/** Whether each of the endpoint's keys still leads to the server that it led to, in the same role. */
export async function isUnchanged(
  client: Redis,
  { servers, mixesKeys }: Endpoint,
  prefix: string,
): Promise<boolean> {
  // A proxy answers in order, so a shard that stands still must not always be asked first.
  const inAnyOrder = [...servers].sort(() => Math.random() - 0.5);
  for (const [server, key] of inAnyOrder) {
    // Where keys are mixed, every key must lead there.
    const reply = await ask(client, [mixesKeys ? prefix + randomUUID() : key]);
    if (isName(reply) ? reply !== server : isRedirection(reply)) return false;
  }
  return true;
}

/** Resolves to an error that Redis replied with, unless it asks for a login or has no room for the connection. */
function ask(client: Redis, keys: string[], script = SCRIPTS.probe.source): Promise<unknown> {
  return client
    .call('eval', script, keys.length, ...keys)
    .catch((error: unknown) =>
      isReply(error) && !isLoginFailure(error) && !isServerFull(error)
        ? new Error(messageOf(error))
        : Promise.reject(error),
    );
}

function isName(reply: unknown): reply is string {
  return typeof reply === 'string' && reply !== '';
}

function isClusterDown(reply: unknown): boolean {
  return messageOf(reply).startsWith('CLUSTERDOWN');
}

export function isReplica({ servers }: Endpoint): boolean {
  return [...servers.keys()].some((name) => name.startsWith('slave'));
}
