import { setTimeout as sleep } from 'node:timers/promises';

// Each is called with the round, the master, and `last`, which it awaits just before the master changes.

async function switchMaster({ topology, lock }, master, last) {
  await last();
  await topology.failover(lock);
}

function promoteStaleReplica({ topology, lock, duration }, master, last) {
  return topology.takeOver(lock, { whileCut: () => sleep(duration).then(last) });
}

async function crashMaster({ topology, lock }, master, last) {
  await last();
  await master.kill();
  await topology.replaceDeadMaster(lock);
  await master.start();
}

async function restartEmpty(round, master, last) {
  await last();
  await master.restart();
}

async function restartFromSnapshot({ duration }, master, last) {
  await master.admin.save();
  await sleep(duration);
  await last();
  await master.kill();
  await master.start({ fromSnapshot: true });
}

/** The ways in which a master changes. One that `restarts` stays the master, and one that `crashes` is not deposed alive. */
export const CHANGES = {
  'switch master': { make: switchMaster },
  'stale replica': { make: promoteStaleReplica },
  'crash master': { make: crashMaster, crashes: true },
  'restart empty': { make: restartEmpty, restarts: true, losesAll: true },
  'restart from snapshot': { make: restartFromSnapshot, restarts: true },
};
