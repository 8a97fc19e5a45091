// What a proxy leads to can change, or stand still, while the connection to the proxy stays open.
import { startShardingProxy } from '../../tooling/redis/index.js';
import { untilInSync } from '../../tooling/redis/replica.js';
import { aborted, track, until } from '../support/async.js';
import { describeWithBinary, startConnected, stopAfterTest, untilRenewed } from '../support/faults.js';
import { acquireAtOnce, grantedTo, numberedKeys } from './support.js';

const keys = numberedKeys(16);
const byChecksum = (key: string) => Buffer.from(key).reduce((sum, byte) => sum + byte, 0) % 2;
const keysOn = (shard: number) => keys.filter((key) => byChecksum(`lock:${key}`) === shard);

describe('a shard that was ejected when the client connected', () => {
  async function start(options) {
    let ejected = true;
    const shardOf = (key: string) => (ejected ? 0 : byChecksum(key));
    const proxy = await stopAfterTest(startShardingProxy({ ...options, shardOf }));
    const { locks } = await startConnected({ redis: proxy.url });
    ejected = false;
    const { locks: rival } = await startConnected({ redis: proxy.url });
    return { locks, rival };
  }

  it.each([
    ['closes the connection on INFO', {}],
    ['refuses INFO', { staysOpen: true }],
  ])('makes no second holder once it is back, behind a proxy that %s', async (_, options) => {
    const { locks, rival } = await start(options);
    await acquireAtOnce(locks, keys);
    expect(await grantedTo(rival, keys)).toEqual([]);
  });
});

describeWithBinary('a shard that stands still', () => {
  async function start() {
    const proxy = await stopAfterTest(startShardingProxy({ shardOf: byChecksum }));
    const settings = { redis: proxy.url, storeTimeout: 1000, watchdogTimeout: '9s' };
    const connect = async () => (await startConnected(settings)).locks;
    return { proxy, connect, healthy: proxy.shards[byChecksum('lock:connected')] };
  }
  const [healthyKey, otherKey] = keysOn(byChecksum('lock:connected')) as [string, string];
  const otherThan = (proxy, healthy) => proxy.shards.find((shard) => shard !== healthy);

  it('leaves the locks of the other shard renewed', async () => {
    const { proxy, connect, healthy } = await start();
    const locks = await connect();
    const lock = await locks.acquire(healthyKey);
    await otherThan(proxy, healthy).pause();
    await untilRenewed(healthy, healthyKey);
    expect(lock.held).toBe(true);
    expect(await locks.withLock(otherKey, () => 'done')).toBe('done');
  });

  it('lets a new client use the other shard', async () => {
    const { proxy, connect, healthy } = await start();
    await otherThan(proxy, healthy).pause();
    await (await connect()).acquire(healthyKey);
    expect(await healthy.admin.exists(`lock:${healthyKey}`)).toBe(1);
  });

  it.each(['before', 'while'])(
    'hides no later failover from a client that connected %s it did',
    async (when) => {
      const { proxy, connect, healthy } = await start();
      const stalled = otherThan(proxy, healthy);
      const early = when === 'before' ? await connect() : undefined;
      await stalled.pause();
      const lock = await (early ?? (await connect())).acquire(healthyKey, { leaseTime: '1h' });
      await stalled.resume();

      // It gets a new replication id and lacks the lock, as a replica that took over would.
      await healthy.admin.replicaof(stalled.host, stalled.port);
      await untilInSync(healthy, stalled);
      await healthy.admin.replicaof('NO', 'ONE');
      const loss = track(aborted(lock.signal));
      await until(() => loss.settled, { what: 'the holder to be told' });
      expect(await loss).toMatchObject({ reason: 'removed' });
    },
  );
});

describeWithBinary('a master that is replaced behind an open connection', () => {
  async function start() {
    let current = 0;
    const proxy = await stopAfterTest(startShardingProxy({ info: true, shardOf: () => current }));
    const [master, replica] = proxy.shards;
    await replica.admin.replicaof(master.host, master.port);
    await untilInSync(replica, master);
    const cutReplication = async () => {
      await untilInSync(replica, master);
      await replica.admin.replicaof('NO', 'ONE');
    };
    const switchOver = () => void (current = 1);
    return { replica, cutReplication, switchOver, ...(await startConnected({ redis: proxy.url })) };
  }

  it('gets the release that it lacks, though nothing else is held', async () => {
    const { locks, replica, cutReplication, switchOver } = await start();
    const lock = await locks.acquire('a', { leaseTime: '1h' });
    await cutReplication();
    await lock.release();
    expect(await replica.admin.exists('lock:a')).toBe(1);
    switchOver();
    await until(async () => (await replica.admin.exists('lock:a')) === 0, { what: 'the release' });
  });

  it('is a `lost` event and a log line for the rest of a holdAtLeast that it lacks', async () => {
    const { locks, logs, replica, cutReplication, switchOver } = await start();
    const losses: unknown[] = [];
    locks.events$.subscribe((event) => event.type === 'lost' && losses.push(event));
    await locks.withLock('kept', () => {}, { holdAtLeast: '1h' });
    await cutReplication();
    const owner = await locks.withLock('gone', (lock) => lock.owner, { holdAtLeast: '1h', name: 'job' });
    switchOver();
    await until(() => logs.some((line) => line.includes('"gone": not held any more')));
    expect(losses).toMatchObject([{ key: 'gone', name: 'job', owner, reason: 'removed' }]);
    await until(() => replica.admin.exists('lock:gone'), { what: 'the rest to be written again' });
    expect(await replica.admin.exists('lock:kept')).toBe(1);
  });
});
