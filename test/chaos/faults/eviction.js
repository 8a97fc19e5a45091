import { now } from '../clock.js';

const MAXMEMORY = '1gb';
// What Redis evicts before each command at its lowest tenacity.
const KEYS_PER_COMMAND = 16;

/** Any key with a TTL is as likely to go, so locks are not spared by the many idle token counters. */
export const EVICTING_SERVER = ['--maxmemory', MAXMEMORY, '--maxmemory-policy', 'volatile-random'];

/** Has each master evict about this share of its keys. */
export async function evict({ topology, history, share }) {
  history.checker.evictions.push(now());
  const evictOn = async ({ admin }) => history.count('evictedKeys', await evictShare(admin, share));
  // A server may go down meanwhile.
  await Promise.allSettled(topology.nodes.filter(({ responsive }) => responsive).map(evictOn));
  history.count('fault:evict');
}

/** In one pipeline, so that no other client finds the server out of memory. Resolves to the number of keys. */
export async function evictShare(admin, share) {
  const pings = share < 1 ? Math.min(Math.ceil(((await admin.dbsize()) * share) / KEYS_PER_COMMAND), 500) : 1;
  const replies = await admin
    .pipeline([
      ['info', 'stats'],
      ['config', 'SET', 'maxmemory-eviction-tenacity', share < 1 ? 0 : 100],
      ['config', 'SET', 'maxmemory', 1],
      ...Array(pings - 1).fill(['ping']),
      ['config', 'SET', 'maxmemory', MAXMEMORY],
      ['info', 'stats'],
    ])
    .exec();
  const evicted = ([, stats]) => Number(/evicted_keys:(\d+)/.exec(stats)[1]);
  return Math.max(evicted(replies.at(-1)) - evicted(replies[0]), 0);
}
