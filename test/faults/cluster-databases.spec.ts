// Valkey 9 can give a Cluster several databases. A lock in another one than was named excludes nobody.
import { Cluster } from 'ioredis';
import { LockUsageError } from '../../lib/index.js';
import { findRedis, startCluster } from '../../tooling/redis/index.js';
import { startReplicaApp } from '../support/apps.js';
import { failure, uniqueKey } from '../support/async.js';
import { describeWithBinary, sharedServer, startConnected } from '../support/faults.js';

const hasDatabases = Number(/^Valkey (\d+)/.exec((await findRedis()).description)?.[1]) >= 9;
const itOnValkey9 = hasDatabases ? it : it.skip;

describeWithBinary('on a Cluster', () => {
  const cluster = sharedServer(() =>
    startCluster({ args: hasDatabases ? ['--cluster-databases', '4'] : [] }),
  );
  const passed = (db: number) => cluster.client({ lazyConnect: true, redisOptions: { db } });

  async function databasesWithLocks() {
    const found = new Set<number>();
    for (const node of cluster.nodes) {
      for (const [, db] of (await node.admin.info('keyspace')).matchAll(/^db(\d+):/gm))
        if ((await node.client({ db: Number(db) }).keys('lock:*')).length > 0) found.add(Number(db));
    }
    return [...found];
  }

  it.each<[string, (node: any) => unknown]>([
    ['a URL among the nodes', ({ url }) => ({ nodes: [`${url}/1`] })],
    ['the query of such a URL', ({ url }) => ({ nodes: `${url}?db=1` })],
    ['one of the nodes', ({ host, port }) => ({ nodes: [{ host, port, db: 1 }] })],
    ['nested options', ({ url }) => ({ nodes: [url], options: { redisOptions: { db: 1 } } })],
    ['the URL of a passed Cluster', ({ url }) => new Cluster([`${url}/1`], { lazyConnect: true })],
    [
      'a node of a passed Cluster',
      ({ host, port }) => new Cluster([{ host, port, db: 1 } as object], { lazyConnect: true }),
    ],
  ])('the boot refuses a database in %s', async (_, sourceFor) => {
    const error = await failure(startReplicaApp({ redis: sourceFor(cluster.nodes[0]) as string }));
    expect(error).toBeInstanceOf(LockUsageError);
    expect(error.message).toContain('database');
  });

  it('a passed Cluster takes no lock if its database does not exist', async () => {
    const { locks } = await startReplicaApp({ redis: passed(9) });
    const calls = Array.from({ length: 20 }, () => failure(locks.acquire(uniqueKey())));
    for (const error of await Promise.all(calls)) {
      expect(error).toBeInstanceOf(LockUsageError);
      expect(error.message).toContain('no database 9');
    }
    expect(await databasesWithLocks()).toEqual([]);
  });

  itOnValkey9('a passed Cluster and the URL of a node lock in their database (needs Valkey 9)', async () => {
    const [first, second] = await Promise.all(
      [passed(1), `${cluster.nodes[0].url}/1`].map((redis) => startConnected({ redis })),
    );
    const keys = Array.from({ length: 20 }, () => uniqueKey());
    const held = await Promise.all(keys.map((key) => first!.locks.acquire(key)));
    expect(await databasesWithLocks()).toEqual([1]);
    expect(await Promise.all(keys.map((key) => second!.locks.tryAcquire(key)))).toEqual(keys.map(() => null));
    await Promise.all(held.map((lock) => lock.release()));
  });
});
