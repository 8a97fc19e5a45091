// Failovers that lose exactly the writes that a test chooses: those between `cut()` and `promote()`.
import slotOf from 'cluster-key-slot';
import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { startCluster, startRedis, startReplica, startSentinel } from '../../tooling/redis/index.js';
import { replicationInfo, untilInSync } from '../../tooling/redis/replica.js';
import { uniqueKey, until } from './async.js';

export interface Failover {
  /** For the `redis` option. */
  redis: any;
  /** A client to pass, with these ioredis options. */
  client(options: object): any;
  /** A new key on the master that will be replaced. */
  key(label?: string): string;
  cut(): Promise<void>;
  promote(): Promise<void>;
  stop(): Promise<void>;
}

/** The replica has all that was written so far, and gets nothing more. It still counts as a replica. */
export async function cutLink(replica, master) {
  await untilInSync(replica, master);
  // The master rejects this login, so the link stays down.
  await replica.admin.config('SET', 'masteruser', 'nobody');
  await replica.admin.config('SET', 'masterauth', 'nothing');
  await replica.admin.call('CLIENT', 'KILL', 'TYPE', 'master');
}

export async function sentinelFailover() {
  const group = await startSentinel();
  const [master, replica] = group.nodes;
  const order = () => group.sentinels[0].admin.call('SENTINEL', 'FAILOVER', group.options.name);
  return {
    master,
    replica,
    redis: group.options,
    client: (options) => master.client({ ...group.options, lazyConnect: true, ...options }),
    key: uniqueKey,
    cut: () => cutLink(replica, master),
    async promote() {
      await until(order);
      await until(async () => (await group.master()) === replica, { timeout: 30_000 });
    },
    stop: group.stop,
  };
}

/** One address that leads to another server afterwards, as a managed service's primary endpoint does. */
export async function swappedServer() {
  const master = await startRedis();
  const replica = await startReplica(master);
  const sockets = new Set<Socket>();
  const dropAll = () => sockets.forEach((socket) => socket.destroy());
  let target = master;
  const endpoint = createServer({ noDelay: true }, (client) => {
    const server = connect({ host: target.host, port: target.port, noDelay: true });
    for (const [from, to] of [
      [client, server],
      [server, client],
    ] as const) {
      sockets.add(from);
      from.on('error', () => {}).on('close', () => to.destroy());
      from.pipe(to);
    }
  }).listen(0, master.host);
  await once(endpoint, 'listening');
  const { port } = endpoint.address() as AddressInfo;
  const url = `redis://${master.host}:${port}`;
  return {
    master,
    replica,
    address: { host: master.host, port, url },
    redis: url,
    client: (options) => master.client({ port, lazyConnect: true, ...options }),
    key: uniqueKey,
    cut: () => cutLink(replica, master),
    async promote() {
      await replica.admin.replicaof('NO', 'ONE');
      target = replica;
      dropAll();
    },
    async stop() {
      endpoint.close();
      dropAll();
      await Promise.all([master.stop(), replica.stop()]);
    },
  };
}

/** A new key on the first, second or third master of a Cluster whose slots have not moved. */
export function keyOnShard(shard: number, label?: string) {
  for (;;) {
    const key = uniqueKey(label);
    const third = (slotOf(`lock:${key}`) / 16_384) * 3;
    // Clear of the edges, whose rounding is the tooling's business.
    if (third > shard + 0.01 && third < shard + 0.99) return key;
  }
}

/** The first master is replaced: on an operator's order while it still answers, or because it stands still. */
export async function clusterFailover(cause: 'takeover' | 'pause') {
  const cluster = await startCluster({ replicas: 1 });
  const [master, , , replica] = cluster.nodes;
  const client = (options) => cluster.client({ lazyConnect: true, ...options });
  return {
    cluster,
    master,
    replica,
    redis: client({}),
    client,
    key: (label?: string) => keyOnShard(0, label),
    cut: () => cutLink(replica, master),
    async promote() {
      if (cause === 'pause') master.pause();
      else await replica.admin.cluster('FAILOVER', 'TAKEOVER');
      await until(async () => (await replicationInfo(replica)).role === 'master', { timeout: 30_000 });
    },
    stop: cluster.stop,
  };
}
