import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../../../tooling/redis/index.js';
import { PEACE, withEvidence } from './evidence.js';

/**
 * A planned failover. Sentinels promote the replica while the old master goes on granting locks, which are then
 * lost. A Cluster's master stops first, and loses nothing.
 */
export function switchMaster(fault) {
  const { topology, lock, duration } = fault;
  return thenPeace(fault, async () => {
    await topology.failover(lock);
    await sleep(duration);
  });
}

/** A Cluster's replica hears nothing for a while, and then takes over from a master that still answers. */
export function takeOver(fault) {
  const { topology, lock, duration } = fault;
  return thenPeace(fault, () => topology.takeOver(lock, { whileCut: () => sleep(2 * duration) }));
}

/** The master is killed, and comes back empty once it has been replaced. */
export function crashMaster(fault) {
  const { topology, lock, duration } = fault;
  return thenPeace(fault, async ({ master, watch }) => {
    await master.kill();
    await sleep(duration);
    await topology.replaceDeadMaster(lock);
    await until(async () => (await topology.masterOf(lock)) !== master, {
      timeout: 45_000,
      what: 'a new master',
    });
    await master.start();
    await watch();
  });
}

async function thenPeace(fault, failOver) {
  await withEvidence(fault, failOver);
  await sleep(PEACE);
}
