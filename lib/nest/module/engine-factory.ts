import { Logger } from '@nestjs/common';
import { LOG_CONTEXT } from '../../common/logger.js';
import type { Engine } from '../../engine.js';
import { createRedisEngine } from '../../redis-engine.js';
import type { LockSettings } from '../../settings.js';
import type { CredentialsProvider } from '../../store/connection/login.js';
import type { RedisSource } from '../../store/connection/source.js';
import type { LockService } from '../lock.service.js';

export interface DistributedLockModuleOptions extends LockSettings {
  /**
   * A URL, ioredis options (Sentinel included), `{ nodes }`, or an ioredis `Redis` or `Cluster`, which is only copied.
   * `undefined` fails at boot; the type allows it so that an environment variable can be passed as it is.
   */
  redis: RedisSource | undefined;
  /** Asked at each connect, for passwords that expire, such as IAM and Entra tokens. */
  credentials?: CredentialsProvider;
  /** `false` gives each key a script call of its own, for a proxy that cannot be told from a server. Default `true`. */
  batchAcrossKeys?: boolean;
}

/**
 * Only the testing module provides this. `forRoot` gives it the options, and uses its service instead of one on Redis.
 * The symbol's text must not change: `LockExplorer` recognises the `forRoot` of another copy of the package by it.
 */
export const TEST_SERVICE_FACTORY = Symbol.for('nestjs-distributed-lock:stand-in');
export type TestServiceFactory = (options: DistributedLockModuleOptions) => LockService;

export function createEngine(options: DistributedLockModuleOptions): Engine {
  return createRedisEngine(options, new Logger(LOG_CONTEXT));
}
