// One address that serves every slot, and refuses a script with keys in two.
import { startSlotChecker } from '../../tooling/redis/index.js';
import { MODES } from '../contract/backends.js';
import { startLocks } from '../support/apps.js';
import { uniqueKey } from '../support/async.js';
import { callsOf, describeWithBinary, sharedServer, startConnected } from '../support/faults.js';
import {
  acquireAtOnce,
  complaintsIn,
  CONFLICTS,
  grantedTo,
  listed,
  numberedKeys,
  untilAllRenewed,
} from './support.js';
import { wakes } from './waking.js';

describeWithBinary.each([
  ['with', true],
  ['without', false],
])('%s CLUSTER commands', (_, clusterCommands) => {
  const node = sharedServer(() => startSlotChecker({ clusterCommands }));
  beforeEach(() => node.admin.flushall());
  const start = async (settings = {}) => (await startConnected({ redis: node.url, ...settings })).locks;

  describe.each(MODES)('in mode $mode', ({ hold, rival }) => {
    it('grants, lists and releases eight keys at once', async () => {
      const [locks, other, keys] = [await startLocks({ redis: node.url }), await start(), numberedKeys(8)];
      const held = await acquireAtOnce(locks, keys, hold);
      expect(await grantedTo(other, keys, rival)).toEqual([]);
      expect(await listed(other, '')).toEqual(keys);
      await Promise.all(held.map((lock) => lock.release()));
      expect(await node.admin.keys('lock:*')).toEqual([]);
    });

    it('takes keys whose braces make no hash tag, with fencing and a waiter', async () => {
      const [locks, other] = [await start({ fencing: true }), await start({ fencing: true })];
      const keys = ['a{b', 'a}b', 'a{}b', '}{'];
      const held = await acquireAtOnce(locks, keys, hold);
      const waiting = acquireAtOnce(other, keys, rival);
      expect(await grantedTo(other, keys, rival)).toEqual([]);
      await Promise.all(held.map((lock) => lock.extend('1m').then(() => lock.release())));
      for (const [index, next] of (await waiting).entries()) {
        if (rival.mode === 'semaphore') expect(next.held).toBe(true);
        else expect(next.fencingToken).toBeGreaterThan(held[index]!.fencingToken ?? 0);
        expect(await locks.forceRelease(next.key)).toBe(true);
      }
    });
  });

  it('renews 40 locks that were taken one by one', async () => {
    const { locks, logs } = await startConnected({ redis: node.url, watchdogTimeout: '3s' });
    const [keys, held] = [numberedKeys(40), [] as { held: boolean }[]];
    for (const key of keys) held.push(await locks.acquire(key));
    await untilAllRenewed([node], keys);
    expect(held.filter((lock) => lock.held)).toHaveLength(40);
    expect(complaintsIn(logs)).toEqual([]);
  });

  it.each(CONFLICTS)(
    'wakes a waiter on the channel that a Cluster client uses, in mode $mode',
    async (conflict) => {
      expect(await wakes([node], [await start(), await start()], conflict)).toBe(true);
      const sharded = await node.admin.call('PUBSUB', 'SHARDNUMSUB').then(
        () => true,
        () => false,
      );
      for (const unused of sharded ? ['publish', 'subscribe'] : ['spublish', 'ssubscribe'])
        expect(await callsOf(node, unused)).toBe(0);
    },
  );

  it('takes a list of keys in different slots', async () => {
    const keys = [uniqueKey(), uniqueKey(), uniqueKey()];
    await (await start()).acquire(keys);
    expect(await grantedTo(await start(), keys)).toEqual([]);
  });
});
