import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../clock.js';
import { GRACE, LEASE } from '../settings.js';

// Longer than any of these leases, and than the short limit and a lease together.
const BLOCK_TIME = 1500;

/**
 * A worker blocks its event loop from the first line of some work. The hold must be kept if the block is within its
 * limit and the worker has had no other fault, so that one begins with a rest. Otherwise it must be lost.
 */
const block = (options, mustKeep) =>
  async function inject({ history, worker, rest = mustKeep ? GRACE : 0 }) {
    const { disturbances } = history.checker;
    await sleep(rest);
    const end = history.checker.beginAbsence(worker.name, now());
    const { key, askedAt, held, succeeded } = await worker.blockWhileHolding(BLOCK_TIME, options);
    end(now());

    const what = `${worker.name} blocked for ${BLOCK_TIME} ms on ${key}, with ${JSON.stringify(options)}`;
    if (!mustKeep)
      return held ? history.violation('held past its limit', what) : history.count('block:lost as due');
    if (held && succeeded) return history.count('block:kept');
    const isAlone = disturbances.countSince(worker.name, askedAt - GRACE) === 1;
    if (isAlone) history.violation('lost in a block', what);
    else history.count('block:lost beside another fault');
  };

export const BLOCKS = {
  // The longer lease leaves the thread room on a slow machine.
  'block within limit': { share: 2, inject: block({ watchdogTimeout: 1000, maxBlockTime: 20_000 }, true) },
  'block past limit': { share: 1, inject: block({ maxBlockTime: LEASE / 2 }, false) },
  block: { share: 1, inject: block({}, false) },
};
