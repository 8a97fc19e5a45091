// 0.1.0 takes such an address for a standalone server, so only its lone calls work there. Where today's code finds a
// Cluster, it uses other channels than the old releases, and a waiter gets in by its poll.
import { startSlotChecker } from '../../tooling/redis/index.js';
import { track, uniqueKey } from '../support/async.js';
import { describeWithBinary, untilListening } from '../support/faults.js';
import { describeBothWays, FIRST_RELEASE, PREVIOUS_OFF } from './support/releases.js';

describeWithBinary.each([
  ['with', true],
  ['without', false],
])('on one address that checks slots, %s CLUSTER commands', (_, clusterCommands) =>
  describeBothWays(
    () => startSlotChecker({ clusterCommands }),
    ({ start, servers }) => {
      it.each(['plain', '{tag}', 'a{b', 'a}b'])(
        'the first excludes the second until it releases %s',
        async (shape) => {
          const [first, second] = await start();
          const lock = await first.acquire(uniqueKey(shape));
          expect(await second.tryAcquire(lock.key)).toBeNull();
          const waiting = track(second.acquire(lock.key));
          await untilListening(servers()[0], lock.key);
          expect(waiting.settled).toBe(false);
          await lock.release();
          await (await waiting).release();
        },
      );
    },
    [FIRST_RELEASE, PREVIOUS_OFF],
  ),
);
