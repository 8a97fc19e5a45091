// When operations on different keys share a script.
import { startShardingProxy } from '../../tooling/redis/index.js';
import { MODES } from '../contract/backends.js';
import { startLocks } from '../support/apps.js';
import { uniqueKey } from '../support/async.js';
import {
  callsOf,
  sharedServer,
  startConnected,
  stopAfterTest,
  times,
  untilAvailable,
} from '../support/faults.js';
import { acquireAtOnce, grantedTo, numberedKeys } from './support.js';

const server = sharedServer();

async function callsFor1000Keys(locks, options = {}) {
  const scripts = async () => (await callsOf(server, 'evalsha')) + (await callsOf(server, 'eval'));
  const before = await scripts();
  await Promise.all(times(1000, () => locks.withLock(uniqueKey(), () => {}, options)));
  return (await scripts()) - before;
}

describe('a plain Redis keeps its batches', () => {
  it.each(MODES)('in mode $mode', async ({ hold }) => {
    const { locks } = await startConnected({ redis: server.url });
    expect(await callsFor1000Keys(locks, hold)).toBeLessThan(100);
  });

  it('for calls made before the connection is up', async () => {
    expect(await callsFor1000Keys(await startLocks({ redis: server.url }))).toBeLessThan(200);
  });

  it('after a reconnect', async () => {
    const { locks } = await startConnected({ redis: server.url });
    await server.admin.call('CLIENT', 'KILL', 'TYPE', 'normal');
    await untilAvailable(locks);
    expect(await callsFor1000Keys(locks)).toBeLessThan(100);
  });
});

describe('batchAcrossKeys: false', () => {
  it('gives each key its own calls', async () => {
    const { locks } = await startConnected({ redis: server.url, batchAcrossKeys: false });
    expect(await callsFor1000Keys(locks)).toBeGreaterThanOrEqual(2000);
  });

  it.each(MODES)(
    'keeps one $mode holder behind a proxy that looks like a server',
    async ({ hold, rival }) => {
      // It routes by a rule that no probe's key meets.
      const shardOf = (key: string) => (key.endsWith(':europe') ? 1 : 0);
      const proxy = await stopAfterTest(startShardingProxy({ shardOf, info: true, staysOpen: true }));
      const start = async () => (await startConnected({ redis: proxy.url, batchAcrossKeys: false })).locks;
      const keys = [...numberedKeys(8, 'asia'), ...numberedKeys(8, 'europe')];
      const holder = await start();
      await acquireAtOnce(holder, keys, hold);
      expect(holder.engine.holds.membership!.obstacle).toContain('several servers');
      expect(await grantedTo(await start(), keys, rival)).toEqual([]);
      expect(await proxy.shards[1].admin.keys('lock:*')).toHaveLength(8);
    },
  );
});
