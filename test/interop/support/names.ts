// Redisson's names, spelled out apart from the library's so that a mistake there cannot hide here.
const prefixed = (prefix: string, key: string) =>
  key.includes('{') ? `${prefix}:${key}` : `${prefix}:{${key}}`;

export const lockChannel = (key: string) => prefixed('redisson_lock__channel', key);
export const readWriteChannel = (key: string) => prefixed('redisson_rwlock', key);
export const fairChannel = (key: string, owner: string) => `${lockChannel(key)}:${owner}`;
export const fairQueue = (key: string) => prefixed('redisson_lock_queue', key);
export const fairDeadlines = (key: string) => prefixed('redisson_lock_timeout', key);
export const tokenCounter = (key: string) => prefixed('redisson_lock_token', key);
