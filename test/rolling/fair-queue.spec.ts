// 0.1.0 renews each waiter's place by itself, and must read the places that today's code renews for a whole crowd.
import { uniqueKey, until } from '../support/async.js';
import { times } from '../support/faults.js';
import { describeDeploy, FIRST_RELEASE } from './support/releases.js';

describeDeploy(
  ({ start, servers }) => {
    it('a fair crowd of both keeps one order while it renews its places', async () => {
      const [pair, key, served] = [await start(), uniqueKey(), [] as string[]];
      const lock = await pair[0].acquire(key, { mode: 'fair' });
      const waiters: Promise<unknown>[] = [];
      for (let wave = 0; wave < 6; wave++) {
        const locks = pair[wave % 2]!;
        waiters.push(
          ...times(20, () => locks.withLock(key, ({ owner }) => served.push(owner), { mode: 'fair' })),
        );
        await locks.inspect(key);
      }
      // The other nodes of a Cluster answer MOVED.
      const ask = (...command) => Promise.any(servers().map(({ admin }) => admin.call(...command)));
      const [queue, deadlines] = ['queue', 'timeout'].map((name) => `redisson_lock_${name}:{lock:${key}}`);
      await until(async () => (await ask('LLEN', queue)) === 120);
      const order = await ask('LRANGE', queue, 0, -1);
      const [, latest] = (await ask('ZRANGE', deadlines, -1, -1, 'WITHSCORES')).flat();
      await until(async () => (await ask('ZCOUNT', deadlines, 0, Number(latest) + 500)) === 0);
      await Promise.all([lock.release(), ...waiters]);
      expect(served).toEqual(order);
    });
  },
  [FIRST_RELEASE],
);
