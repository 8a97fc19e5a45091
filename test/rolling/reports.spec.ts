import { startCluster, startRedis } from '../../tooling/redis/index.js';
import { listed } from '../endpoints/support.js';
import { untilExplained, useReports } from '../reports/scenarios.js';
import { describeWithBinary, startConnected, stopAfterTest } from '../support/faults.js';
import { addUser, oldAcl, refusalsAt, USER } from './support/old-acl.js';
import { startOld } from './support/releases.js';

it("reports stay out of an old replica's list, and its holders are shown without one", async () => {
  const { url: redis } = await stopAfterTest(startRedis());
  const check = async (keyPrefix: string) => {
    const [old, { locks }] = [
      await startOld({ redis, keyPrefix }),
      await startConnected({ redis, keyPrefix }),
    ];
    const [theirs] = await Promise.all([old.acquire('old'), old.acquire('forced'), locks.acquire('new')]);
    await untilExplained(locks, 'new');
    expect((await locks.explain('old'))!.holders).toEqual([
      { owner: theirs.owner, count: 1, reported: false },
    ]);
    // This leaves a notice as well.
    expect(await locks.forceRelease('forced')).toBe(true);
    // The empty prefix sees the other's locks too.
    const ownKeys = async (replica) =>
      (await listed(replica, '')).filter((key) => !/^lock:(old|new|forced)$/.test(key));
    expect([await ownKeys(old), await ownKeys(locks)]).toEqual([
      ['new', 'old'],
      ['new', 'old'],
    ]);
  };
  await Promise.all(['lock:', ''].map(check));
});

async function refusalsOf(servers, options) {
  const start = async (instanceName: string) => (await startConnected({ ...options, instanceName })).locks;
  await useReports(await start('a'), await start('b'));
  return refusalsAt(servers);
}

it('nothing of reports is refused under the old ACL, as changed for a prefix of its own', async () => {
  const server = await stopAfterTest(startRedis());
  await addUser(
    [server],
    oldAcl().map((rule) => rule.replace(/^(~\{?)lock:/, '$1app:')),
  );
  const redis = { host: server.host, port: server.port, ...USER };
  expect(await refusalsOf([server], { redis, keyPrefix: 'app:' })).toEqual([]);
});

describeWithBinary('on a Cluster', () => {
  it('nothing of reports is refused under the old ACL', async () => {
    const cluster = await stopAfterTest(startCluster());
    const [hasShards] = await cluster.nodes[0].admin.command('INFO', 'spublish');
    const version = hasShards ? 'Cluster on Redis 7 or later' : 'Cluster on Redis 6.2';
    await addUser(cluster.nodes, oldAcl('Any Cluster', version));
    const redis = cluster.client({ lazyConnect: true, redisOptions: USER });
    expect(await refusalsOf(cluster.nodes, { redis })).toEqual([]);
  });
});
