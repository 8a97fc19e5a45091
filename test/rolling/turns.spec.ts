// Replicas of 0.1.0 know nothing of the row of waiting processes, nor of a crowd's shared sign of life.
import { uniqueKey, until } from '../support/async.js';
import { sharedServer, times } from '../support/faults.js';
import { IN_TURN, loop, startFar } from '../waiting/support.js';
import { describeDeploy, FIRST_RELEASE, startOld } from './support/releases.js';

describeDeploy(
  ({ start, servers }) => {
    it.each(IN_TURN.filter(({ mode }) => mode === 'exclusive'))(
      'both get a share of a contended key in mode $mode',
      async ({ options }) => {
        const [pair, key, holder] = [await start(), uniqueKey(), { inside: 0 }];
        const loops = pair.map((locks) => loop(locks, key, options, { callers: 4, work: 2, holder }));
        const total = () => loops[0]!.grants + loops[1]!.grants;
        await until(() => total() >= 400, { timeout: 40_000 }).finally(() =>
          Promise.all(loops.map((each) => each.stop())),
        );
        expect(Math.min(...loops.map(({ grants }) => grants)) / total()).toBeGreaterThan(0.1);
      },
    );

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

// In these modes 0.1.0 races for each release, and the nearer replica can win them all, also beside another of 0.1.0.
describe.each(IN_TURN.filter(({ mode }) => mode !== 'exclusive'))('in mode $mode', ({ options }) => {
  const server = sharedServer();

  it('a nearer 0.1.0 wins its races against replicas that take turns and hand over', async () => {
    const others = [await startFar(server), await startFar(server)];
    for (const { moveAway } of others) moveAway(5);
    const replicas = [...others.map(({ locks }) => locks), await startOld({ redis: server.url })];
    const [key, holder] = [uniqueKey(), { inside: 0 }];
    const loops = replicas.map((locks) => loop(locks, key, options, { callers: 4, work: 2, holder }));
    const total = () => loops.reduce((sum, { grants }) => sum + grants, 0);
    await until(() => total() >= 400, { timeout: 40_000 }).finally(() =>
      Promise.all(loops.map((each) => each.stop())),
    );
    expect(loops[2]!.grants / total()).toBeGreaterThan(1 / 3);
  });
});
