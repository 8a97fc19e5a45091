import { Redlock } from '@sesamecare-oss/redlock';
import { clientOptions, connect, LEASE_MS, RENEWAL_MS, RETRY_MS, WAIT_MS } from './common.js';

const DRIFT_FACTOR = 0.01;

export function open(settings) {
  // Its scripts take the key count first. Auto-pipelining would route by that, and be redirected on a Cluster.
  const options = settings.target.seeds ? {} : clientOptions(settings);
  const redlock = new Redlock([connect(settings.target, options)], {
    // Its default, ten tries 200 ms apart, leaves a hot key idle and then gives up.
    retryCount: WAIT_MS / RETRY_MS,
    retryDelay: RETRY_MS,
    retryJitter: RETRY_MS / 2,
    driftFactor: DRIFT_FACTOR,
    // It counts back from the lease less the drift. This makes it renew as often as the others.
    automaticExtensionThreshold: LEASE_MS * (1 - DRIFT_FACTOR) - RENEWAL_MS,
  });
  // Only `using` renews the lock, as every other contender does.
  return (key, work) => redlock.using([key], LEASE_MS, work);
}
