import { expect, it } from '@jest/globals';
import { describeOnEachTopology, LONG_LEASE, type Mode } from './support/world.js';

const OWNER = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}:\d+$/;
const MODE_AND_RIVAL: [Mode, Mode][] = [
  ['exclusive', 'exclusive'],
  ['fair', 'fair'],
  ['write', 'read'],
  ['read', 'write'],
];

function hashOf(mode: Mode, owner: string, count: number) {
  if (mode === 'write') return { mode, [`${owner}:write`]: `${count}` };
  return { ...(mode === 'read' && { mode }), [owner]: `${count}` };
}

// Our fair lock adds a field that Redisson ignores. A read/write hash must have nothing extra.
const ourHashOf = (mode: Mode, owner: string, count: number) => ({
  ...hashOf(mode, owner, count),
  ...(mode === 'fair' && { mode }),
});

describeOnEachTopology('Re-entry shared with Redisson', (world) => {
  it.each(MODE_AND_RIVAL)('counts our nested %s holds as Redisson does', async (mode, rivalMode) => {
    const nest = (depth: number): Promise<void> =>
      world.locks.withLock(
        world.key,
        async ({ owner }) => {
          expect(owner).toMatch(OWNER);
          expect(await world.redis.hgetall(world.key)).toEqual(ourHashOf(mode, owner, depth));
          if (depth < 3) await nest(depth + 1);
          expect(await world.redis.hgetall(world.key)).toEqual(ourHashOf(mode, owner, depth));
          expect(await world.javaCanTake(rivalMode)).toBe(false);
        },
        { mode, leaseTime: LONG_LEASE },
      );

    await nest(1);
    expect(await world.javaCanTake(rivalMode)).toBe(true);
  });

  it.each(MODE_AND_RIVAL)("stays out until Redisson's last nested %s hold ends", async (mode, rivalMode) => {
    const theirs = world.java.lock(mode, world.key);
    const owner = await theirs.owner();
    expect(owner).toMatch(OWNER);
    for (let depth = 1; depth <= 3; depth++) await theirs.lock(LONG_LEASE);

    for (let depth = 3; depth >= 1; depth--) {
      expect(await theirs.holdCount()).toBe(depth);
      expect(await world.redis.hgetall(world.key)).toEqual(hashOf(mode, owner, depth));
      expect(await world.weCanTake(rivalMode)).toBe(false);
      await theirs.unlock();
    }
    expect(await world.weCanTake(rivalMode)).toBe(true);
  });

  it.each<Mode>(['exclusive', 'read', 'write'])("inspects Redisson's nested %s hold", async (mode) => {
    const theirs = await world.javaHold(mode);
    await theirs.lock(LONG_LEASE);

    expect(await world.locks.inspect(world.key)).toMatchObject({
      key: world.key,
      mode,
      holders: [{ owner: await theirs.owner(), count: 2 }],
    });
  });
});
