import { startRedis } from '../../tooling/redis/index.js';

export const WITNESS = 'redisson_lock_witness:lock:';

export const evicting = (policy = 'volatile-lru', maxmemory = '200mb') => ({
  args: ['--maxmemory', maxmemory, '--maxmemory-policy', policy],
});

export const startEvicting = (policy?: string, maxmemory?: string) => startRedis(evicting(policy, maxmemory));

/** Deletes all that a volatile-* policy may evict of a key. */
export async function evict(servers: any[], key: string) {
  for (const { admin } of servers)
    for (const name of await admin.keys(`*${key}*`)) if ((await admin.pttl(name)) > 0) await admin.del(name);
}

/** The entries of a key, in every witness. */
export async function entriesOf(servers: any[], key: string): Promise<string[]> {
  const entries: string[] = [];
  for (const { admin } of servers)
    for (const witness of await admin.keys('redisson_lock_witness:*'))
      for (const [field, entry] of Object.entries<string>(await admin.hgetall(witness)))
        if (field.includes(key)) entries.push(entry);
  return entries;
}

export async function makeEvicting(servers: any[]) {
  for (const { admin } of servers) {
    await admin.config('SET', 'maxmemory', '200mb');
    await admin.config('SET', 'maxmemory-policy', 'volatile-lru');
  }
}
