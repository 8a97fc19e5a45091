import { expect, it } from '@jest/globals';
import { until } from '../../tooling/redis/index.js';
import { describeOnEachTopology, LONG_LEASE, promptly } from './support/world.js';

describeOnEachTopology('A read/write lock shared with Redisson', (world) => {
  it("lets Redisson's readers join ours, and keeps its writers out", async () => {
    const ours = await world.ourHold('read');
    expect(await world.java.lock('read', world.key).isLocked()).toBe(true);
    expect(await world.javaCanTake('read')).toBe(true);
    expect(await world.javaCanTake('write')).toBe(false);
    await ours.release();
  });

  it("lets our readers join Redisson's, and keeps our writers out", async () => {
    const theirs = await world.javaHold('read');
    expect(await world.weCanTake('read')).toBe(true);
    expect(await world.weCanTake('write')).toBe(false);
    await theirs.unlock();
  });

  it("keeps each side's readers out of the other's write", async () => {
    const ours = await world.ourHold('write');
    expect(await world.javaCanTake('read')).toBe(false);
    await ours.release();

    const theirs = await world.javaHold('write');
    expect(await world.weCanTake('read')).toBe(false);
    await theirs.unlock();
  });

  it("keeps our read when Redisson's reader releases", async () => {
    const theirs = await world.javaHold('read');
    const ours = await world.ourHold('read');
    await theirs.unlock();

    expect(await world.redis.hgetall(world.key)).toEqual({ mode: 'read', [ours.owner]: '1' });
    expect(await world.redis.pttl(world.key)).toBeGreaterThan(LONG_LEASE / 2);
    expect(await world.javaCanTake('write')).toBe(false);
    await ours.release();
    expect(await world.javaCanTake('write')).toBe(true);
  });

  it("keeps our nested read, at each depth, when Redisson's reader releases", async () => {
    const options = { mode: 'read', leaseTime: LONG_LEASE } as const;
    const survivesTheirRead = async () => {
      expect(await world.javaCanTake('read')).toBe(true);
      expect(await world.javaCanTake('write')).toBe(false);
    };
    const outer = async () => {
      await world.locks.withLock(world.key, survivesTheirRead, options);
      await survivesTheirRead();
    };
    await world.locks.withLock(world.key, outer, options);
  });

  it("keeps Redisson's read when our reader releases", async () => {
    const ours = await world.ourHold('read');
    const theirs = await world.javaHold('read');
    await ours.release();

    expect(await theirs.holdCount()).toBe(1);
    expect(await world.redis.pttl(world.key)).toBeGreaterThan(LONG_LEASE / 2);
    expect(await world.weCanTake('write')).toBe(false);
    await theirs.unlock();
    expect(await world.weCanTake('write')).toBe(true);
  });

  it("does not keep the lock for a reader of Redisson's whose lease has ended", async () => {
    const theirs = world.java.lock('read', world.key);
    const ours = await world.ourHold('read');
    await theirs.lock(200);
    const theirHold = `{${world.key}}:${await theirs.owner()}:rwlock_timeout:1`;
    await until(async () => (await world.redis.exists(theirHold)) === 0);

    await ours.release();
    expect(await world.javaCanTake('write')).toBe(true);
  });

  it.each(['our', "Redisson's"])(
    'lets the waiting readers of both sides in together after %s write',
    async (side) => {
      const ourWrite = side === 'our' ? await world.ourHold('write') : undefined;
      const theirWrite = ourWrite ? undefined : await world.javaHold('write');
      const theirReads = Promise.all([world.javaHold('read'), world.javaHold('read')]);
      await world.untilAsleep('read');
      const ourReads = Promise.all([world.ourHold('read'), world.ourHold('read')]);

      await (ourWrite?.release() ?? theirWrite?.unlock());
      const [theirs, ours] = await promptly(Promise.all([theirReads, ourReads]));

      expect(await world.redis.hvals(world.key).then((values) => values.sort())).toEqual([
        '1',
        '1',
        '1',
        '1',
        'read',
      ]);
      await Promise.all([...theirs.map((lock) => lock.unlock()), ...ours.map((lock) => lock.release())]);
      expect(await world.redis.exists(world.key)).toBe(0);
    },
  );

  it("downgrades our write to a read that wakes and admits Redisson's reader", async () => {
    const write = await world.ourHold('write');
    const read = await write.run(() => world.ourHold('read'));
    const waiting = world.javaHold('read');
    await world.untilAsleep('read');

    await write.release();
    const theirs = await promptly(waiting);
    await theirs.unlock();

    expect(await world.redis.hgetall(world.key)).toEqual({ mode: 'read', [read.owner]: '1' });
    expect(await world.javaCanTake('write')).toBe(false);
    await read.release();
    expect(await world.javaCanTake('write')).toBe(true);
  });

  it("admits our reader after Redisson's downgrade, though that publishes nothing", async () => {
    const write = world.java.lock('write', world.key, 'downgrader');
    const read = world.java.lock('read', world.key, 'downgrader');
    await write.lock(LONG_LEASE);
    await read.lock(LONG_LEASE);
    const waiting = world.ourHold('read');
    await world.untilAsleep('read');

    await write.unlock();
    await (await promptly(waiting)).release();

    expect(await read.holdCount()).toBe(1);
    expect(await world.weCanTake('write')).toBe(false);
    await read.unlock();
    expect(await world.weCanTake('write')).toBe(true);
  });

  it("adds nothing to Redisson's hash while our writer waits", async () => {
    const theirs = await world.javaHold('read');
    const waiting = world.ourHold('write');
    await world.untilAsleep('write');

    expect(await world.redis.hgetall(world.key)).toEqual({ mode: 'read', [await theirs.owner()]: '1' });
    await theirs.unlock();
    await (await promptly(waiting)).release();
  });
});
