import { Redisson } from 'node-redisson';
import { clientOptions, LEASE_MS } from './common.js';

// Its waiters can miss a release and would then sleep out the whole lease. Short waits in a loop cap that.
const WAIT_SLICE_MS = 100;
const WITH_WATCHDOG = true;

export function open(settings) {
  const { url, seeds } = settings.target;
  const options = clientOptions(settings);
  const redisson = new Redisson({
    redis: seeds ? { clusters: seeds, options } : { options: { ...addressOf(url), ...options } },
    lockWatchdogTimeout: BigInt(LEASE_MS),
    // With pub/sub, one waiter's unsubscribe deafens the others. Streams cost an XADD on every release.
    eventAdapter: settings.contended ? 'streams' : 'pubsub',
  });
  // It adds a listener for every waiter, and Node warns at ten.
  redisson.commandExecutor.eventEmitter.setMaxListeners(0);

  return async (key, work) => {
    const lock = redisson.getLock(key);
    while (!(await lock.tryLock(WAIT_SLICE_MS, WITH_WATCHDOG)));
    try {
      return await work();
    } finally {
      await lock.unlock();
    }
  };
}

function addressOf(url) {
  const { hostname, port } = new URL(url);
  return { host: hostname, port: Number(port) };
}
