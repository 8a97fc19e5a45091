import { performance } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { ownerIn } from './cluster-topology.js';
import { untilInSync } from './replica.js';
import { until } from './until.js';

const ATTEMPTS = 5;
// Redis gives up a manual failover after 5 s.
const ATTEMPT_TIMEOUT = 5500;
// A node that stands again sooner "wins" with the votes and epoch of its last election, and is deposed at once.
const ELECTION_COOLDOWN = 4100;

const electedAt = new WeakMap();

/** Promotes a replica of the key's master, and returns it. */
export async function failOver(topology, key) {
  const slot = await topology.slotOf(key);
  const view = await topology.agreedView('their roles');
  const oldMaster = ownerIn(view, slot);
  const replica = view.find(({ node, master }) => master === oldMaster && node.responsive)?.node;
  if (!replica) throw new Error(`The master of "${key}" has no live replica; start with { replicas: 1 }.`);

  if (electedAt.has(replica)) {
    await sleep(Math.max(0, electedAt.get(replica) + ELECTION_COOLDOWN - performance.now()));
  }
  if (oldMaster.responsive) await untilInSync(replica, oldMaster);
  await promote(topology, slot, replica, oldMaster);
  electedAt.set(replica, performance.now());
  await topology.untilOwner(slot, replica);
  await topology.untilServing();
  if (oldMaster.responsive) {
    await untilInSync(oldMaster, replica);
    // Redis 6.2 keeps the failover's write pause for 10 s, even if the node is promoted again.
    await oldMaster.admin.call('CLIENT', 'UNPAUSE');
  }
  return replica;
}

async function promote(topology, slot, replica, oldMaster) {
  // Asks another node where there is one, since a candidate can be wrong about having won.
  const witness = topology.nodes.find((node) => node !== replica && node.responsive) ?? replica;
  const isPromoted = async () => ownerIn(await topology.viewFrom(witness), slot) === replica;
  for (let attempt = 1; !(await isPromoted()); attempt++) {
    try {
      await replica.admin.cluster('FAILOVER', ...(oldMaster.responsive ? [] : ['FORCE']));
    } catch (error) {
      // It has just won by itself.
      if (!/to a replica/.test(error.message)) throw error;
    }
    try {
      await until(isPromoted, { timeout: ATTEMPT_TIMEOUT, what: `port ${replica.port} to be promoted` });
    } catch (error) {
      if (attempt === ATTEMPTS) throw error;
    }
  }
}
