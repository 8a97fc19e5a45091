import { expect, it } from '@jest/globals';
import { tokenCounter } from './support/names.js';
import { describeOnEachTopology } from './support/world.js';

const FENCED = { fencing: true };

function expectRising(tokens: number[]) {
  expect(tokens.filter((token) => !Number.isSafeInteger(token))).toEqual([]);
  expect(tokens).toEqual([...new Set(tokens)].sort((a, b) => a - b));
}

describeOnEachTopology('Fencing tokens shared with Redisson', (world) => {
  // Tokens are noted while the lock is held, so the list is in the order of the grants.
  const takeOurs = (tokens: number[]) =>
    world.locks.withLock(world.key, async (lock) => void tokens.push(lock.fencingToken!), FENCED);

  async function takeTheirs(tokens: number[]) {
    const lock = world.java.lock('fenced', world.key);
    tokens.push(await lock.lockAndGetToken());
    await lock.unlock();
  }

  it.each([
    ['we start', [takeOurs, takeTheirs]],
    ['Redisson starts', [takeTheirs, takeOurs]],
  ])('rise as the sides take turns, when %s', async (_, sides) => {
    const tokens: number[] = [];
    for (let round = 0; round < 5; round++) for (const take of sides) await take(tokens);
    expectRising(tokens);
  });

  it('rise while the sides compete', async () => {
    const tokens: number[] = [];
    await Promise.all(
      [takeOurs, takeTheirs, takeOurs, takeTheirs].map(async (take) => {
        for (let round = 0; round < 15; round++) await take(tokens);
      }),
    );
    expect(tokens).toHaveLength(60);
    expectRising(tokens);
  });

  it("rise past the token that Redisson's re-entry draws", async () => {
    const tokens: number[] = [];
    await takeOurs(tokens);
    const theirs = world.java.lock('fenced', world.key);
    tokens.push(await theirs.lockAndGetToken(), await theirs.lockAndGetToken());
    await theirs.unlock();
    await theirs.unlock();
    await takeOurs(tokens);
    expectRising(tokens);
  });

  it('show Redisson our token, which our re-entry keeps', async () => {
    const theirs = world.java.lock('fenced', world.key);
    const reenter = async (outer: { fencingToken?: number }) => {
      const innerToken = await world.locks.withLock(world.key, async (inner) => inner.fencingToken, FENCED);
      expect(innerToken).toBe(outer.fencingToken);
      expect(await theirs.token()).toBe(outer.fencingToken);
      expect(await theirs.tryLock()).toBe(false);
    };
    await world.locks.withLock(world.key, reenter, FENCED);
  });

  it('keep their counter for good, as Redisson would restart an expired one at 1', async () => {
    await takeOurs([]);
    expect(await world.redis.pttl(tokenCounter(world.key))).toBe(-1);
  });
});
