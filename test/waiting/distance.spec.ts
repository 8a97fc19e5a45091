// A process gets in within a few turns of each other process, whatever its distance.
import type { LockService } from '../../lib/index.js';
import {
  startCluster,
  startRedis,
  startRedisWithout,
  startShardingProxy,
} from '../../tooling/redis/index.js';
import { sleep, uniqueKey } from '../support/async.js';
import { describeWithBinary, sharedServer, stopAfterTest, timed, times } from '../support/faults.js';
import { IN_TURN, loop, startFar, startNear, untilInRow } from './support.js';

const WORK = 50;
// Processes, the callers of each, and the callers of the distant one.
const SHAPES = [
  [1, 1, 1],
  [1, 4, 1],
  [1, 1, 3],
  [3, 1, 1],
  [3, 4, 3],
] as const;

/** Every mode and shape at once, each on its own key. A starved caller fails with `LockBusyError`. */
async function expectTurns(near: LockService[], far: LockService, delay: number, modes = IN_TURN) {
  async function contest({ mode, options }, [processes, callers, farCallers]: (typeof SHAPES)[number]) {
    const [key, holder] = [uniqueKey(mode), { inside: 0 }];
    const loops = near
      .slice(0, processes)
      .map((locks) => loop(locks, key, options, { callers, work: WORK, holder }));
    const grants = () => loops.map((each) => each.grants);
    let [before, most] = [grants(), 0];
    const enter = () => {
      expect(holder.inside).toBe(0);
      most = Math.max(most, ...grants().map((count, at) => count - before[at]!));
      before = grants();
    };
    try {
      await Promise.all(loops.map((each) => each.untilMore(1)));
      before = grants();
      await Promise.all(times(farCallers, () => far.withLock(key, enter, { ...options, waitTime: '15s' })));
    } finally {
      await Promise.all(loops.map((each) => each.stop()));
    }
    return { mode, processes, callers, farCallers, most };
  }
  const results = await Promise.all(modes.flatMap((mode) => SHAPES.map((shape) => contest(mode, shape))));
  // The others go on while its first requests and its subscription are under way.
  expect(results.filter(({ most }) => most > 12 + (6 * delay) / WORK)).toEqual([]);
}

function describeDistances(startServer: () => Promise<unknown>, modes = IN_TURN) {
  const server = sharedServer(startServer);
  it.each([10, 150])('a process %i ms further away gets its turns', async (delay) => {
    const near = await Promise.all(times(3, () => startNear(server)));
    const far = await startFar(server);
    far.moveAway(delay);
    expect((await timed(() => far.locks.inspect('distance'))).time).toBeGreaterThan(delay - 2);
    await expectTurns(near, far.locks, delay, modes);
  });
}

describe('standalone', () => describeDistances(startRedis));
describeWithBinary('on a Cluster', () => describeDistances(startCluster));
describe('behind a sharding proxy', () => describeDistances(startShardingProxy));
describe('without TIME', () => describeDistances(() => startRedisWithout(['TIME']), IN_TURN.slice(0, 1)));

it('a process that becomes distant while it waits gets its turn', async () => {
  const server = await stopAfterTest(startRedis());
  const [near, far, key] = [await startNear(server), await startFar(server), uniqueKey()];
  const lock = await near.acquire(key);
  const waiting = far.locks.withLock(key, () => 'in', { waitTime: '10s' });
  await untilInRow(server, key, 'exclusive');
  far.moveAway(150);
  const looping = loop(near, key, {}, { work: 400 });
  await lock.release();
  expect(await waiting.finally(looping.stop)).toBe('in');
});

it('a process that hears no releases does not stand aside for ever', async () => {
  const server = await stopAfterTest(startShardingProxy());
  for (const shard of server.shards) await shard.client().psubscribe('*');
  const shared = { keyPrefix: '' };
  const [locks, other, key] = [await startNear(server, shared), await startNear(server, shared), uniqueKey()];
  const name = `lock:${key}`;
  const shard = server.shardOf(name);
  const lock = await locks.acquire(name);
  const [next, taking] = [locks.withLock(name, () => {}), other.acquire(name)];
  await untilInRow(shard, key, 'exclusive');
  // Too long to be handed on.
  await sleep(30);
  await lock.release();
  const taken = await taking;
  await untilInRow(shard, key, 'exclusive');
  await Promise.all([taken.release(), next]);
});
