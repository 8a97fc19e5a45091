import { real } from './common/clock.js';
import { UserCallbacks } from './common/user-callbacks.js';
import type { Log } from './common/logger.js';
import { labelOf } from './failover/roster.js';
import { SafeFailover } from './failover/safe-failover.js';
import { RedisStore } from './store/redis-store.js';
import { RenewalThread } from './watchdog/thread/renewal-thread.js';
import { TimingWheel } from './watchdog/timing-wheel.js';
import { Engine } from './engine.js';
import { type LockSettings, parseSettings } from './settings.js';

/** An engine on Redis, for the module and for the command line. */
export function createRedisEngine(options: LockSettings & { redis: unknown }, log: Log): Engine {
  const settings = parseSettings(options);
  const callbacks = new UserCallbacks(log);
  const wheel = new TimingWheel(real);
  const store = new RedisStore(options.redis, settings, wheel, callbacks);
  const thread = new RenewalThread(store, settings, wheel, callbacks);
  const engine = new Engine(settings, store, wheel, callbacks, thread);
  const { safeFailover: policy, storeTimeout, instanceName } = settings;
  if (policy) {
    const roster = { ...policy, storeTimeout, process: engine.clientId, label: labelOf(instanceName) };
    engine.holds.membership = new SafeFailover(store, engine.holds, roster, callbacks, (approvals) =>
      thread.approve(approvals),
    );
  }
  return engine;
}
