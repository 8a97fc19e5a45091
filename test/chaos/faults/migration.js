import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../clock.js';

/** Moves the lock's slot, slowly. It loses nothing, so it excuses nothing, but calls may stall meanwhile. */
export async function migrateSlot({ topology, history, workers, lock, duration }) {
  const ends = workers.map(({ name }) => history.checker.beginAbsence(name, now()));
  await topology.migrateSlot(lock, { during: () => sleep(duration / 2) });
  for (const end of ends) end(now());
}
