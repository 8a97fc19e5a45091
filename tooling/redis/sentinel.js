import { requireBinary } from './find.js';
import { agreedAnswer, buildGroup, responsive } from './group.js';
import { replicationInfo, untilInSync, withLinkCut } from './replica.js';
import { startRedis, startServer } from './server.js';
import { until } from './until.js';

const NAME = 'primary';
const SENTINEL_COUNT = 3;
const QUORUM = 2;
// After a switch a sentinel may take a second to connect to the new master, which must not count as its death.
const DOWN_AFTER = 2000;
const FAILOVER_TIMEOUT = 2000;
const PATIENCE = 45_000;
const WORTH_RETRYING = /NOGOODSLAVE|INPROG/;

/** @param {{ replicas?: number, tls?: boolean, downAfter?: number, args?: string[] }} [options] */
export async function startSentinel({ replicas = 1, tls, downAfter = DOWN_AFTER, args } = {}) {
  await requireBinary('Sentinel');
  return buildGroup(async ({ startMany, stopAll }) => {
    const nodes = await startMany(1 + replicas, () => startRedis({ tls, args }));
    // Sentinels learn of replicas from the master's INFO, and they ask again only 10 s after the first.
    await alignReplicas(nodes, nodes[0]);
    const sentinels = await startMany(SENTINEL_COUNT, () => startMonitor(nodes[0], downAfter));
    const topology = { nodes, sentinels };
    await settle(topology);
    const { ca } = nodes[0];
    return {
      options: {
        sentinels: sentinels.map(({ host, port }) => ({ host, port })),
        name: NAME,
        ...(tls && { enableTLSForSentinelMode: true, tls: { ca }, sentinelTLS: { ca } }),
      },
      nodes,
      sentinels,
      master: () => currentMaster(topology),
      failover: async () => replace(topology, await settle(topology)),
      replaceMaster: async () => replace(topology, await currentMaster(topology)),
      takeOver: (options) => takeOver(topology, options),
      settle: () => settle(topology),
      stop: stopAll,
    };
  });
}

async function startMonitor(master, downAfter) {
  const config = [
    `sentinel monitor ${NAME} ${master.host} ${master.port} ${QUORUM}`,
    `sentinel down-after-milliseconds ${NAME} ${downAfter}`,
    `sentinel failover-timeout ${NAME} ${FAILOVER_TIMEOUT}`,
  ];
  return startServer({ args: ['--sentinel'], config: `${config.join('\n')}\n`, tls: Boolean(master.ca) });
}

async function currentMaster({ nodes, sentinels }) {
  const namedPort = async ({ admin }) =>
    Number((await admin.call('SENTINEL', 'GET-MASTER-ADDR-BY-NAME', NAME))[1]);
  const port = await until(() => agreedAnswer(sentinels, namedPort), {
    timeout: PATIENCE,
    what: 'the sentinels to agree on a master',
  });
  return nodes.find((node) => node.port === port);
}

/**
 * The old master is left as a real failover leaves it: it takes writes for about 10 s, until a sentinel
 * demotes it. Only settle(), or the next failover, cuts that short.
 */
async function replace(topology, oldMaster) {
  const [leader] = responsive(topology.sentinels);
  const outcome = await until(
    async () => {
      const state = await masterState(leader);
      if (state.flags.includes('failover_in_progress') || Number(state.port) !== oldMaster.port) {
        const master = await currentMaster(topology);
        return master !== oldMaster && { master };
      }
      // Also asks again after a failover that was accepted and then aborted.
      return leader.admin.call('SENTINEL', 'FAILOVER', NAME).then(
        () => false,
        (error) => !WORTH_RETRYING.test(error.message) && { error },
      );
    },
    { timeout: PATIENCE, what: 'the sentinels to name a new master' },
  );
  if (outcome.error) throw outcome.error;
  return outcome.master;
}

/** Cuts the link of the only replica, awaits `whileCut`, and has the sentinels promote it. */
async function takeOver(topology, { whileCut } = {}) {
  const oldMaster = await settle(topology);
  const replica = topology.nodes.find((node) => node !== oldMaster);
  await withLinkCut(replica, async () => {
    await whileCut?.(oldMaster);
    await replace(topology, oldMaster);
  });
  // The sentinel has saved the settings that cut the link.
  await replica.admin.config('REWRITE');
  return replica;
}

/** Resolves to the master once every live node follows it and the sentinels are ready to replace it. */
async function settle(topology) {
  const { nodes, sentinels } = topology;
  const master = await until(
    async () => {
      const named = await currentMaster(topology);
      const isWatching = async (sentinel) => {
        const state = await masterState(sentinel);
        return (
          state.flags === 'master' &&
          Number(state.port) === named.port &&
          Number(state['num-slaves']) >= nodes.length - 1 &&
          Number(state['num-other-sentinels']) >= sentinels.length - 1
        );
      };
      return named.responsive && (await agreedAnswer(sentinels, isWatching)) && named;
    },
    { timeout: PATIENCE, what: 'the sentinels to watch a live master' },
  );
  await alignReplicas(nodes, master);
  return master;
}

async function alignReplicas(nodes, master) {
  const follow = async (replica) => {
    await demote(replica, master);
    await untilInSync(replica, master);
  };
  await Promise.all(
    responsive(nodes)
      .filter((node) => node !== master)
      .map(follow),
  );
}

/** As a sentinel would: the role survives a restart, and clients must look for the master again. */
export async function demote(node, master) {
  if (Number((await replicationInfo(node)).master_port) === master.port) return;
  await node.admin.replicaof(master.host, master.port);
  await node.admin.config('REWRITE');
  await node.admin.call('CLIENT', 'KILL', 'TYPE', 'normal');
  await node.admin.call('CLIENT', 'KILL', 'TYPE', 'pubsub');
}

async function masterState({ admin }) {
  const reply = await admin.call('SENTINEL', 'MASTER', NAME);
  const state = {};
  for (let index = 0; index < reply.length; index += 2) state[reply[index]] = reply[index + 1];
  return state;
}
