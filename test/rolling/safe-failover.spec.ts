// Replicas of 0.1.0 know nothing of the roster.
import { startRedis } from '../../tooling/redis/index.js';
import { MODES } from '../contract/backends.js';
import { listed } from '../endpoints/support.js';
import { changeIdentity, startMember } from '../failover/support.js';
import { describeWithBinary, stopAfterTest } from '../support/faults.js';
import { startOld } from './support/releases.js';

describeWithBinary('beside safeFailover', () => {
  it.each(['lock:', ''])(
    '0.1.0 respects a lock that was taken again, and lists no roster (keyPrefix %j)',
    async (keyPrefix) => {
      const server = await stopAfterTest(startRedis());
      const old = await startOld({ redis: server.url, keyPrefix });
      const { locks } = await startMember(server.url, [server], { safeFailover: true, keyPrefix });
      const held = await Promise.all(MODES.map(({ mode, hold }) => locks.acquire(mode, hold)));
      await changeIdentity(server)
        .del(MODES.map(({ mode }) => keyPrefix + mode))
        .exec();
      // A release meets the new identity, and waits for the recovery.
      await held[0].release();
      expect((await listed(old, '')).sort()).toEqual(
        MODES.slice(1)
          .map(({ mode }) => mode)
          .sort(),
      );
      for (const [at, { mode, rival }] of [...MODES.entries()].slice(1)) {
        expect(await old.tryAcquire(mode, rival)).toBeNull();
        const waiting = old.acquire(mode, rival);
        await held[at].release();
        await waiting;
      }
    },
  );
});
