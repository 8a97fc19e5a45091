import { clusterTopology } from './cluster.js';
import { sentinelTopology } from './sentinel.js';

/**
 * Each starts a group in which every master has one replica. Both have `nodes`, `masters()`, `masterOf(key)`,
 * `failover(key)`, `replaceDeadMaster(key)`, `takeOver(key, { whileCut })`, `settle()`, `stop()`, `sentinels`, and:
 *
 * - `sourceFor(natMap)`, the address for a worker;
 * - `keysOn(master)`, a test of whether a key is there now;
 * - `isAnnounced(heir)`, whether a worker could have found the new master;
 * - `depose(master, heir, linger)`, which resolves once the old master takes no more writes.
 */
export const TOPOLOGIES = { sentinel: sentinelTopology, cluster: clusterTopology };
