import { ownerIn } from './cluster-topology.js';

const KEYS_PER_BATCH = 500;
const MIGRATE_TIMEOUT = 5000;

/** Moves the key's slot to the next master, and returns that master. */
export async function migrateSlot(topology, key, { during } = {}) {
  const slot = await topology.slotOf(key);
  const view = await topology.agreedView('their roles');
  const source = ownerIn(view, slot);
  const masters = view.filter(({ node, master }) => !master && node.responsive).map(({ node }) => node);
  if (!masters.includes(source) || masters.length < 2) {
    throw new Error(`Moving slot ${slot} needs its own master and another to be running.`);
  }
  const target = masters[(masters.indexOf(source) + 1) % masters.length];

  await target.admin.cluster('SETSLOT', slot, 'IMPORTING', topology.idOf(source));
  await source.admin.cluster('SETSLOT', slot, 'MIGRATING', topology.idOf(target));
  try {
    await during?.('before', target);
    await moveKeys(slot, source, target);
    await during?.('after', target);
  } finally {
    // Finished even if `during` throws, so that one failed test does not fail the next.
    await moveKeys(slot, source, target);
    // The target first, or clients would be sent back and forth.
    for (const node of new Set([target, source, ...masters])) {
      await node.admin.cluster('SETSLOT', slot, 'NODE', topology.idOf(target));
    }
    await topology.untilOwner(slot, target);
  }
  return target;
}

async function moveKeys(slot, source, target) {
  const auth = target.password ? ['AUTH', target.password] : [];
  for (;;) {
    const keys = await source.admin.callBuffer('CLUSTER', 'GETKEYSINSLOT', slot, KEYS_PER_BATCH);
    if (keys.length === 0) return;
    await source.admin.call(
      'MIGRATE',
      target.host,
      target.port,
      '',
      0,
      MIGRATE_TIMEOUT,
      ...auth,
      'KEYS',
      ...keys,
    );
  }
}
