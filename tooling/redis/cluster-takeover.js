import { ownerIn } from './cluster-topology.js';
import { replicationInfo, withLinkCut } from './replica.js';
import { until } from './until.js';

/**
 * Cuts the link of a replica of the key's master, awaits `whileCut`, and has the replica take over without a vote.
 * What the master acknowledged meanwhile is lost. Returns the new master.
 */
export async function takeOver(topology, key, { whileCut } = {}) {
  const slot = await topology.slotOf(key);
  const view = await topology.agreedView('their roles');
  const oldMaster = ownerIn(view, slot);
  const replica = view.find(({ node, master }) => master === oldMaster && node.responsive)?.node;
  if (!replica) throw new Error(`The master of "${key}" has no live replica; start with { replicas: 1 }.`);

  await withLinkCut(replica, async () => {
    await whileCut?.(oldMaster);
    await replica.admin.cluster('FAILOVER', 'TAKEOVER');
    await until(async () => (await replicationInfo(replica)).role === 'master', {
      what: `port ${replica.port} to take over`,
    });
  });
  await topology.untilOwner(slot, replica);
  return replica;
}
