// The previous release, with its `safeFailover`, shares the roster with today's code: each waits for the other.
import type { LockService } from '../../lib/index.js';
import { startProxy } from '../../tooling/redis/index.js';
import { MODES } from '../contract/backends.js';
import { ROSTER, untilGranting } from '../failover/support.js';
import { sleep, track, uniqueKey, until } from '../support/async.js';
import { swappedServer } from '../support/failovers.js';
import { describeWithBinary, startConnected, stopAfterTest } from '../support/faults.js';
import { PREVIOUS_OFF, PREVIOUS_ON, skippingPauses, startOld } from './support/releases.js';

// Longer than the default's pause on a new server, so that only a member who is awaited explains it.
const ABSENCE = 2500;

const ownerOf = async (locks: LockService) =>
  (await locks.withLock(uniqueKey(), (lock) => lock.owner)).split(':')[0];
const membersOn = async ({ admin }) =>
  (await admin.hkeys(ROSTER)).filter((field) => field.startsWith('@')).map((field) => field.slice(1));

describeWithBinary.each([
  ['the default', true, undefined],
  ['the default', '12s', undefined],
  ['safeFailover', true, true],
] as const)('with %s beside safeFailover: %s of the previous release', (_, before, safeFailover) => {
  const release = { ...PREVIOUS_ON, settings: { safeFailover: before } };
  const starts = {
    old: (redis: string, master) => startOld({ redis }, release, [master]),
    async today(redis: string, master) {
      const { locks } = await startConnected({ redis, safeFailover });
      await skippingPauses([master], untilGranting(locks));
      return locks;
    },
  };

  it.each([
    ['old', 'today'],
    ['today', 'old'],
  ] as const)(
    'a holder of %s that comes late to a stale master keeps a rival of %s out',
    async (first, second) => {
      const failover = await stopAfterTest(swappedServer());
      const { master, replica, address } = failover;
      const proxy = await stopAfterTest(startProxy(address));
      const holder = await starts[first](proxy.url, master);
      const rival = await starts[second](address.url, master);
      const members = [await ownerOf(holder), await ownerOf(rival)].sort();
      expect((await membersOn(master)).sort()).toEqual(members);

      await failover.cut();
      const held = await Promise.all(MODES.map(({ mode, hold }) => holder.acquire(mode, hold)));
      proxy.refuse();
      await failover.promote();
      const waiting = MODES.map(({ mode, rival: options }) => track(rival.acquire(mode, options)));
      await skippingPauses([replica], sleep(ABSENCE));
      proxy.restore();
      await skippingPauses([replica], untilGranting(rival));
      expect(waiting.filter(({ settled }) => settled)).toEqual([]);
      expect((await membersOn(replica)).sort()).toEqual(members);

      // The default tells its holder of the loss.
      await Promise.allSettled(held.map((lock) => lock.release()));
      await Promise.all(waiting);
    },
  );
});

describeWithBinary('beside the previous release without safeFailover', () => {
  it('a holder that has lost its lock to it is told, and leaves that lock alone', async () => {
    const failover = await stopAfterTest(swappedServer());
    const proxy = await stopAfterTest(startProxy(failover.address));
    const { locks } = await startConnected({ redis: proxy.url });
    const old = await startOld({ redis: failover.address.url }, PREVIOUS_OFF);
    await untilGranting(locks);
    await failover.cut();
    const held = await Promise.all(MODES.map(({ mode, hold }) => locks.acquire(mode, hold)));
    proxy.refuse();
    await failover.promote();
    const taken = await Promise.all(MODES.map(({ mode, rival }) => old.acquire(mode, rival)));
    proxy.restore();
    await until(() => held.every((lock) => !lock.held));
    await Promise.allSettled(held.map((lock) => lock.release()));
    await Promise.all(taken.map((lock) => lock.release()));
  });
});
