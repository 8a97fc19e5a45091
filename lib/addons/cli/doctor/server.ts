// What the endpoint tells of itself.
import { real } from '../../../common/clock.js';
import type { Connection } from '../../../store/connection/connection.js';
import { isReplica } from '../../../store/connection/endpoint.js';
import { isCluster } from '../../../store/connection/source.js';
import { evictionAt, weaknessOf } from '../../../store/eviction-watch.js';
import { fail, type Finding, ok, warn } from './finding.js';
import type { Site } from './site.js';

const PRODUCTS = ['Dragonfly', 'Valkey', 'Redis'];
const ROUND_TRIPS = 11;

export async function version(site: Site): Promise<Finding> {
  const info = await infoOf(site, 'server');
  // The others give a version of Redis too.
  const product = PRODUCTS.find((name) => info(`${name.toLowerCase()}_version`));
  if (!product) return warn('unknown, as INFO does not tell');
  const number = info(`${product.toLowerCase()}_version`)!;
  return product === 'Redis' && parseInt(number) < 6
    ? fail(`Redis ${number}, which is older than 6.0`)
    : ok(`${product} ${number}`);
}

export async function eviction({ connection, names, lock }: Site): Promise<Finding> {
  const found = await evictionAt(connection, names.prefix, lock).catch(() => undefined);
  if (!found?.policy) {
    const safe =
      !found || found.obstacle ? 'only noeviction is' : 'noeviction and the volatile-* policies are';
    return warn(`unknown, as INFO does not tell; ${safe} safe`);
  }
  const { policy, possible } = found;
  const weakness = weaknessOf(found);
  if (weakness) return warn(weakness);
  if (possible) return ok(`${policy}; an evicted lock stays closed until its work or its lease ends`);
  return ok(policy === 'noeviction' ? policy : `${policy}, but no maxmemory`);
}

export function topology(connection: Connection): Finding {
  const { client, endpoint } = connection;
  if (isCluster(client)) return ok(`a Cluster, with masters: ${connection.addresses().length}`);
  if (isReplica(endpoint)) return fail('a replica; locks need the master');
  if (client.options.sentinels) return ok('the master of a Sentinel group');
  if (endpoint.servers.size > 1) return ok(`a proxy, with shards: ${endpoint.servers.size}`);
  if (endpoint.placement !== 'anywhere') return ok('one address that checks slots');
  return ok(endpoint.mixesKeys ? 'one server' : 'one address, which may be a proxy');
}

export function sharding({ clustered, endpoint }: Connection): Finding {
  if (endpoint.mixesKeys)
    return ok(clustered ? 'by slot; keys of one slot share a call' : 'none; any keys share a call');
  const kind =
    endpoint.placement !== 'anywhere' ? 'by slot' : endpoint.servers.size > 1 ? 'by key' : 'unknown';
  return ok(`${kind}; each key gets a call of its own`);
}

export async function scan(site: Site): Promise<Finding> {
  const reply = await site.directly('scan', '0', 'MATCH', site.key, 'COUNT', '1', 'TYPE', 'hash');
  return reply instanceof Error ? warn(`it needs SCAN: ${reply.message}`) : ok('SCAN works');
}

export async function roundTrip(sites: Site[]): Promise<Finding> {
  const times: number[] = [];
  for (let round = 0; round < ROUND_TRIPS; round++) {
    const { engine, key } = sites[round % sites.length]!;
    const sentAt = real.now();
    await engine.store.directory.inspect(key);
    times.push(real.now() - sentAt);
  }
  times.sort((one, other) => one - other);
  return ok(`median ${times[ROUND_TRIPS >> 1]!.toFixed(1)} ms, slowest ${times.at(-1)!.toFixed(1)} ms`);
}

/** A proxy may pass on only scripts, and a service may keep INFO from them. */
async function infoOf(site: Site, section: string): Promise<(field: string) => string | undefined> {
  const inScript = await site.inScript(['INFO', section]);
  const text = typeof inScript === 'string' ? inScript : await site.directly('info', section);
  return (field) => new RegExp(`^${field}:(\\S+)`, 'm').exec(String(text))?.[1];
}
