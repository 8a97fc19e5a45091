import slotOf from 'cluster-key-slot';
import { startCluster, until } from '../../../tooling/redis/index.js';
import { replicationInfo } from '../../../tooling/redis/replica.js';
import { EVICTING_SERVER } from '../faults/eviction.js';

// On a busy machine a slow master would be voted out, and no log would show what that lost.
const NO_ELECTIONS_UNASKED = ['--cluster-replica-no-failover', 'yes'];

/** Three masters with one replica each. */
export async function clusterTopology({ eviction }) {
  const args = [...NO_ELECTIONS_UNASKED, ...(eviction ? EVICTING_SERVER : [])];
  const cluster = await startCluster({ replicas: 1, args });
  return {
    ...cluster,
    sourceFor: (natMap) => ({ seeds: Object.values(natMap), natMap }),
    replaceDeadMaster: cluster.failover,
    sentinels: [],
    keysOn,
    isAnnounced: isMaster,
    // It hears of its heir at once, so it cannot be made to linger.
    depose: (master) => until(async () => !(await isMaster(master)), { what: 'the old master to step down' }),
  };
}

async function isMaster(node) {
  return (await replicationInfo(node)).role === 'master';
}

async function keysOn({ admin, port }) {
  const ranges = (await admin.cluster('SLOTS')).filter(([, , owner]) => owner[1] === port);
  return (key) => {
    const slot = slotOf(`lock:${key}`);
    return ranges.some(([first, last]) => first <= slot && slot <= last);
  };
}
