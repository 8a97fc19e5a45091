// The thread reaches Redis wherever the main thread does.
import { startCluster, startRedis, startSentinel } from '../../tooling/redis/index.js';
import { MODES } from '../contract/backends.js';
import { uniqueKey } from '../support/async.js';
import { describeWithBinary, startConnected, stopAfterTest, times } from '../support/faults.js';
import { addUser, shutOutDefaultUser } from '../support/logins.js';
import { block, COVERED, PAST_THE_LEASE } from './support.js';

async function expectToOutlastBlock(...options) {
  const apps = await Promise.all(options.map((each) => startConnected({ ...COVERED, ...each })));
  const take = (locks) =>
    MODES.map(({ hold }) =>
      locks.acquire(
        times(4, () => uniqueKey()),
        hold,
      ),
    );
  const held = await Promise.all(apps.flatMap(({ locks }) => take(locks)));
  block(PAST_THE_LEASE);
  expect(held.filter((lock) => !lock.held)).toEqual([]);
  await Promise.all(held.map((lock) => lock.release()));
}

describeWithBinary('through a block', () => {
  it('on Sentinel with TLS, replicas, a database and a key prefix', async () => {
    const { options } = await stopAfterTest(startSentinel({ tls: true }));
    await expectToOutlastBlock({ redis: { ...options, db: 2, keyPrefix: 'app:' }, replicas: { count: 1 } });
  });

  it('on a Cluster with TLS, however it is given', async () => {
    const { client, seeds, nodes } = await stopAfterTest(startCluster({ tls: true, password: 'secret' }));
    const access = { password: 'secret', tls: { ca: nodes[0].ca } };
    await expectToOutlastBlock(
      { redis: client({ lazyConnect: true, keyPrefix: 'app:' }) },
      { redis: client({ lazyConnect: true, dnsLookup: (name, done) => done(null, name) }) },
      { redis: { nodes: seeds, ...access } },
      { redis: { ...seeds[0], ...access } },
    );
  });

  it('on a Cluster with replicas, and a failover in the midst of it', async () => {
    const cluster = await stopAfterTest(startCluster({ masters: 1, replicas: 2 }));
    const settings = { ...COVERED, watchdogTimeout: 3000, replicas: { count: 1 } };
    const { locks } = await startConnected({ redis: { nodes: cluster.seeds }, ...settings });
    const lock = await locks.acquire(uniqueKey());
    const [, heir] = cluster.nodes;
    await heir.admin.ping();
    const promoting = heir.admin.cluster('FAILOVER');
    block(3500);
    expect(lock.held).toBe(true);
    await promoting;
    expect(await cluster.masters()).toEqual([heir]);
    await lock.release();
  });

  it('with fresh credentials for its first connect, and those last fetched for one during the block', async () => {
    const server = await stopAfterTest(startRedis());
    await shutOutDefaultUser([server]);
    const user = await addUser([server], 'first');
    const credentials = () => ({ username: user.username, password: user.password });
    const { locks } = await startConnected({ redis: server.url, credentials, watchdogTimeout: 1500 });
    // The connection that is open stays logged in.
    await server.admin.acl('SETUSER', user.username, 'resetpass', `>${(user.password = 'second')}`);
    const lock = await locks.acquire(uniqueKey(), { maxBlockTime: '1m' });

    const dropping = server.admin.call('CLIENT', 'KILL', 'USER', user.username);
    block(1800);
    expect(lock.held).toBe(true);
    expect(await dropping).toBeGreaterThanOrEqual(2);
    await lock.release();
  });
});
