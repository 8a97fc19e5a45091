import { Logger } from '@nestjs/common';
import { Engine } from '../locking/engine.js';
import { type LockSettings, parseSettings } from '../locking/settings.js';
import type { RedisSource } from '../store/redis/client.js';
import { RedisStore } from '../store/redis/redis-store.js';
import { TimingWheel } from '../watchdog/timing-wheel.js';

export interface DistributedLockModuleOptions extends LockSettings {
  /**
   * A URL, ioredis options (Sentinel included), or an ioredis `Redis` or `Cluster`, which is only copied.
   * `undefined` fails at boot; the type allows it so that an environment variable can be passed as it is.
   */
  redis: RedisSource | undefined;
}

export const LOG_CONTEXT = 'DistributedLock';

export function createEngine(options: DistributedLockModuleOptions): Engine {
  const settings = parseSettings(options);
  const log = new Logger(LOG_CONTEXT);
  const wheel = new TimingWheel();
  return new Engine(settings, new RedisStore(options.redis, settings, wheel, log), wheel, log);
}
