import { findRedis } from '../../tooling/redis/index.js';

/** Redis 6 lacks `COMMAND DOCS`, and lets scripts write whatever `min-replicas-to-write` says. */
export const isRedis6 = /^Redis 6\./.test((await findRedis()).description);
