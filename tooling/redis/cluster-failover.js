import { ownerIn } from './cluster-topology.js';
import { replicationInfo, untilInSync } from './replica.js';
import { until } from './until.js';

const ATTEMPTS = 5;
// Redis gives up a manual failover after 5 s.
const ATTEMPT_TIMEOUT = 5500;

/** Promotes a replica of the key's master, and returns it. */
export async function failOver(topology, key) {
  const slot = await topology.slotOf(key);
  const view = await topology.agreedView('their roles');
  const oldMaster = ownerIn(view, slot);
  const replica = view.find(({ node, master }) => master === oldMaster && node.responsive)?.node;
  if (!replica) throw new Error(`The master of "${key}" has no live replica; start with { replicas: 1 }.`);

  if (oldMaster.responsive) await untilInSync(replica, oldMaster);
  await promote(replica, oldMaster.responsive ? [] : ['FORCE']);
  await topology.agreedView(`port ${replica.port} being the master`, (members) => {
    const demoted = members.find(({ node }) => node === oldMaster).master === replica;
    return ownerIn(members, slot) === replica && (demoted || !oldMaster.responsive);
  });
  await topology.untilServing();
  if (oldMaster.responsive) await untilInSync(oldMaster, replica);
  return replica;
}

async function promote(replica, flags) {
  const isMaster = async () => (await replicationInfo(replica)).role === 'master';
  // Masters refuse to vote too soon after an earlier failover of the same shard.
  for (let attempt = 1; !(await isMaster()); attempt++) {
    try {
      await replica.admin.cluster('FAILOVER', ...flags);
      await until(isMaster, { timeout: ATTEMPT_TIMEOUT, what: `port ${replica.port} to be promoted` });
    } catch (error) {
      if (attempt === ATTEMPTS) throw error;
    }
  }
}
