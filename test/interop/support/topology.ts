import type { Cluster, Redis } from 'ioredis';
import { startCluster, startRedis, until } from '../../../tooling/redis/index.js';
import type { RedissonSettings } from './redisson.js';

export const TOPOLOGIES = ['standalone', 'Cluster'] as const;
export type Topology = Awaited<ReturnType<typeof startTopology>>;

interface Server {
  admin: Redis;
  client(): Redis;
}

interface Servers {
  nodes: Server[];
  target: RedissonSettings;
  /** Redisson uses sharded pub/sub on a Cluster that has it, and never elsewhere. */
  sharded: boolean;
  client(): Redis | Cluster;
  masterOf(key: string): Promise<Server>;
  stop(): Promise<void>;
}

async function standalone(): Promise<Servers> {
  const server: any = await startRedis();
  const { client, stop, url } = server;
  return { nodes: [server], target: { url }, sharded: false, client, masterOf: async () => server, stop };
}

async function cluster(): Promise<Servers> {
  const { nodes, seeds, client, masterOf, stop } = await startCluster();
  const sharded = await nodes[0].admin.pubsub('SHARDNUMSUB').then(
    () => true,
    () => false,
  );
  return { nodes, target: { seeds }, sharded, client, masterOf, stop };
}

export async function startTopology(name: (typeof TOPOLOGIES)[number]) {
  const { nodes, sharded, masterOf, ...servers } = await (name === 'Cluster' ? cluster() : standalone());

  async function hasSubscriber(channel: string) {
    const query = sharded ? 'SHARDNUMSUB' : 'NUMSUB';
    const replies = await Promise.all(nodes.map(({ admin }) => admin.call('PUBSUB', query, channel)));
    return replies.some((reply) => Number((reply as unknown[])[1]) > 0);
  }

  return {
    ...servers,

    /** Counts only the kind of subscription that Redisson's messages reach. */
    untilSubscribed: (channel: string) =>
      until(() => hasSubscriber(channel), { what: `a subscriber to ${channel}` }),

    /** Collects what Redisson would hear on a channel. */
    async listen(channel: string) {
      const messages: string[] = [];
      const listener = (await masterOf(channel)).client();
      listener.on(sharded ? 'smessage' : 'message', (_channel, message) => messages.push(message));
      await (sharded ? listener.ssubscribe(channel) : listener.subscribe(channel));
      return messages;
    },
  };
}
