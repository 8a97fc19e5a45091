import { startCluster } from '../../tooling/redis/index.js';
import { until } from '../support/async.js';
import { describeWithBinary, sharedServer, startConnected, times } from '../support/faults.js';
import { addUser, asJson, examine } from './support.js';

describeWithBinary('on a Cluster', () => {
  const cluster = sharedServer(startCluster);
  const urlOf = (login = '') =>
    `redis+cluster://${login}${cluster.seeds.map(({ host, port }) => `${host}:${port}`).join()}`;

  it('doctor tries every master', async () => {
    const { nodes } = cluster;
    const sound = await examine(nodes[0].url, nodes);
    expect(sound).toMatchObject({
      code: 0,
      warned: [],
      checks: { topology: 'ok: a Cluster, with masters: 3' },
    });

    const login = await addUser(nodes, ['~*', '&*', '+@all']);
    await nodes[2].admin.acl('SETUSER', login.split(':')[0], '-rpush');
    expect(await examine(urlOf(login), nodes)).toMatchObject({
      failed: ['permissions', 'fair'],
      checks: { permissions: 'fail: missing +rpush' },
    });
  });

  it('the other commands reach every master', async () => {
    const { locks } = await startConnected({ redis: urlOf(), instanceName: 'web-1' });
    const keys = times(10, (index) => `key:${index}`);
    const { owner } = await locks.acquire(keys);
    await until(async () => (await locks.overview()).longestHolds.length === keys.length);
    const ask = async (...args: string[]) => (await asJson([...args, '--redis', urlOf()])).value;

    const [listed, top, explained] = await Promise.all([ask('list'), ask('top'), ask('explain', 'key:3')]);

    expect(listed.map(({ key }) => key)).toEqual(keys);
    expect(top.longestHolds.map(({ key }) => key).sort()).toEqual(keys);
    expect(explained.holders).toMatchObject([{ owner, instance: 'web-1' }]);
    expect(await ask('release', 'key:3', '--yes')).toEqual({ released: [owner] });
    expect(await locks.inspect('key:3')).toBeNull();
  });
});
