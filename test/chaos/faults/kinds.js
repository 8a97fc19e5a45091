import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../clock.js';
import { BLOCKS } from './block.js';
import { crashMaster, switchMaster, takeOver } from './failover.js';
import { migrateSlot } from './migration.js';
import { ownersIn } from './write-log.js';

// Requests get through between traps, so that a late one finds that its sender has moved on.
const TRAP_SPACING = 4;

/** The probes at each connect are scripts too, and a trap on those would let no connection get to work. */
export function hasLockScript(request) {
  return /\nevalsha\r/i.test(request) || (/\neval\r/i.test(request) && !request.includes('INFO'));
}

function afterOthers(onMatch) {
  let seen = 0;
  return (request) => {
    if (!hasLockScript(request) || ++seen <= TRAP_SPACING) return false;
    onMatch?.(request);
    return true;
  };
}

/** A fault on one worker, whose grace period starts anew once it is over. */
export const onWorker = (inject) => async (fault) => {
  const end = fault.history.checker.beginAbsence(fault.worker.name, now());
  await inject(fault);
  end(now());
};

/** Does something to each of a worker's proxies, and undoes it when the fault's time is over, which also ends a loop of traps. */
const onNetwork = (start) =>
  onWorker(async (fault) => {
    for (const proxy of fault.worker.proxies) start(proxy, fault);
    await sleep(fault.duration);
    for (const proxy of fault.worker.proxies) proxy.restore();
  });

async function dropReplies(proxy) {
  for (;;) await proxy.dropNextReply(afterOthers());
}

/** The request arrives after its resend, and after whatever the worker did next. */
async function delayRequests(proxy, { duration, history }) {
  const note = (request) => history.checker.released.addLateRequest(ownersIn(request));
  for (let count = 0; ; count++) {
    const delay = duration / [10, 5, 2][count % 3];
    const deliver = await proxy.holdNextRequest(afterOthers(note));
    // A failover may have closed the connection meanwhile.
    setTimeout(() => deliver().catch(() => {}), delay);
  }
}

export const ON_THE_NETWORK = {
  reset: { share: 3, inject: onNetwork((proxy) => proxy.reset()) },
  refuse: { share: 1, inject: onNetwork((proxy) => proxy.refuse()) },
  'drop replies': { share: 3, inject: onNetwork(dropReplies) },
  'late requests': { share: 2, inject: onNetwork(delayRequests) },
  'slow replies': { share: 1, inject: onNetwork((proxy, { duration }) => proxy.delayReplies(duration / 4)) },
  silence: { share: 3, inject: onNetwork((proxy) => proxy.silence()) },
};

export const ON_A_WORKER = {
  ...ON_THE_NETWORK,
  pause: {
    share: 3,
    inject: onWorker(({ worker, duration }) => worker.pauseWhileHolding(() => sleep(duration))),
  },
  kill: { share: 2, inject: onWorker(({ worker }) => worker.killWhileHolding()) },
  ...BLOCKS,
};

/** By topology. `share` is the number of faults of this kind in a deck. */
export const FAULTS = {
  sentinel: {
    ...ON_A_WORKER,
    'switch master': { share: 2, onRedis: true, inject: switchMaster },
    'crash master': { share: 1, onRedis: true, inject: crashMaster },
  },
  cluster: {
    ...ON_A_WORKER,
    'switch master': { share: 1, onRedis: true, inject: switchMaster },
    'take over': { share: 2, onRedis: true, inject: takeOver },
    'crash master': { share: 1, onRedis: true, inject: crashMaster },
    'migrate slot': { share: 1, onRedis: true, inject: migrateSlot },
  },
};
