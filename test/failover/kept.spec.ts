// One failover or restart for each topology, which loses every kind of write in every mode.
import { Test, type TestingModule } from '@nestjs/testing';
import { DistributedLockModule, type LockOptions, LockService } from '../../lib/index.js';
import { startRedis } from '../../tooling/redis/index.js';
import { MODES } from '../contract/backends.js';
import { recordingLogger } from '../support/apps.js';
import { failure, gate, uniqueKey, until } from '../support/async.js';
import { clusterFailover, sentinelFailover, swappedServer } from '../support/failovers.js';
import { describeWithBinary } from '../support/faults.js';
import { skipPause, untilGranting } from './support.js';

const LONG = { leaseTime: 600_000 };
const pool = (permits: number, more = {}) => ({ mode: 'semaphore', permits, ...more }) as LockOptions;

interface World {
  holder: LockService;
  rival: LockService;
  key: string;
}

/** `before` reaches the replica, `lost` does not, and what that returns is run once grants are open again. */
type Story = (world: World) => Promise<() => Promise<() => Promise<void>>>;

const ownersOf = async (locks: LockService, key: string) =>
  (await locks.inspect(key))?.holders.map(({ owner }) => owner).sort() ?? [];

function storiesIn({ hold, rival: against }: (typeof MODES)[number]): Record<string, Story> {
  const expectKept = async ({ rival, key }: World, lock) => {
    expect(await rival.tryAcquire(key, against)).toBeNull();
    expect(lock.held).toBe(true);
    await until(async () => (await ownersOf(rival, key)).join() === lock.owner);
    await lock.release();
    expect(await rival.inspect(key)).toBeNull();
  };
  return {
    'a lost grant is written again, with its mode, depth and expiry': async (world) => async () => {
      const { holder, rival, key } = world;
      const lock = await holder.acquire(key, { ...hold, ...LONG });
      const nested = await lock.run(() => holder.acquire(key, { ...hold, ...LONG }));
      const before = (await rival.inspect(key))!;
      return async () => {
        const after = (await rival.inspect(key))!;
        expect(after).toEqual({ ...before, ttl: expect.any(Number) });
        expect(after.ttl).toBeLessThan(before.ttl);
        expect(after.ttl).toBeGreaterThan(500_000);
        await nested.release();
        await expectKept(world, lock);
      };
    },

    'a released lock that comes back gives way': async (world) => {
      const earlier = await world.rival.acquire(world.key, { ...against, ...LONG });
      return async () => {
        await earlier.release();
        const lock = await world.holder.acquire(world.key, hold);
        return () => expectKept(world, lock);
      };
    },

    'a forced lock that comes back gives way, though no release is sent again': async (world) => {
      const earlier = await world.rival.acquire(world.key, { mode: 'fair', ...LONG });
      return async () => {
        await world.rival.forceRelease(world.key);
        expect(earlier.held).toBe(false);
        const lock = await world.holder.acquire(world.key, hold);
        return () => expectKept(world, lock);
      };
    },

    'a resumed hold replaces its ticket': async (world) => {
      const ticket = await (await world.rival.acquire(world.key, hold)).detach('10m');
      return async () => {
        const lock = await world.holder.resume(ticket);
        return async () => {
          expect((await failure(world.rival.resume(ticket))).reason).toBe('spent-ticket');
          await expectKept(world, lock);
        };
      };
    },

    'what holdAtLeast has left stays taken': async (world) => async () => {
      await world.holder.withLock(world.key, () => {}, { ...hold, holdAtLeast: '10m' });
      return async () => expect(await world.rival.tryAcquire(world.key, against)).toBeNull();
    },

    "a scope's lock is kept until its end": async (world) => async () => {
      const { holder, rival, key } = world;
      const [taken, end] = [gate(), gate()];
      const scope = holder.scope(async () => {
        await holder.withLock(key, () => {}, hold);
        taken.open();
        await end.opened;
      });
      await taken.opened;
      return async () => {
        expect(await rival.tryAcquire(key, against)).toBeNull();
        end.open();
        await scope;
        expect(await rival.inspect(key)).toBeNull();
      };
    },
  };
}

const STORIES: [string, Story][] = [
  ...MODES.flatMap((modes) =>
    Object.entries(storiesIn(modes)).map(([name, story]): [string, Story] => [
      `${modes.mode}: ${name}`,
      story,
    ]),
  ),
  [
    'a write that became a read is shared with the reader that joined it',
    async ({ holder, rival, key }) => {
      const write = await holder.acquire(key, { mode: 'write' });
      const read = await write.run(() => holder.acquire(key, { mode: 'read' }));
      return async () => {
        await write.release();
        const other = await rival.acquire(key, { mode: 'read' });
        return async () => {
          expect((await rival.inspect(key))?.mode).toBe('read');
          expect(await ownersOf(rival, key)).toEqual([read.owner, other.owner].sort());
          expect([read.held, other.held]).toEqual([true, true]);
        };
      };
    },
  ],
  [
    'the remainder of a write that became a read displaces no reader',
    async ({ holder, rival, key }) =>
      async () => {
        const write = await holder.acquire(key, { mode: 'write', holdAtLeast: '10m' });
        const read = await write.run(() => holder.acquire(key, { mode: 'read' }));
        await write.release();
        await read.release();
        const other = await rival.acquire(key, { mode: 'read' });
        return async () => {
          expect(await ownersOf(rival, key)).toEqual([read.owner, other.owner].sort());
          await other.release();
        };
      },
  ],
  [
    'weights are written in full',
    async ({ holder, rival, key }) =>
      async () => {
        await holder.acquire(key, pool(5, { weight: 3 }));
        await rival.acquire(key, pool(5));
        return async () => {
          expect(await rival.tryAcquire(key, pool(5, { weight: 2 }))).toBeNull();
          expect(await rival.tryAcquire(key, pool(5))).not.toBeNull();
        };
      },
  ],
  [
    'a used ticket that comes back cannot overfill a semaphore',
    async ({ holder, rival, key }) => {
      const ticket = await (await rival.acquire(key, pool(1))).detach('10m');
      return async () => {
        await (await rival.resume(ticket)).release();
        const lock = await holder.acquire(key, pool(1));
        return async () => {
          expect((await failure(rival.resume(ticket))).reason).toBe('spent-ticket');
          expect(lock.held).toBe(true);
        };
      };
    },
  ],
];

async function emptyRestart() {
  const master = await startRedis();
  return { master, redis: master.url, key: uniqueKey, cut() {}, promote: master.restart, stop: master.stop };
}

describeWithBinary.each([
  ['a Sentinel failover', sentinelFailover],
  ['a swap of the server behind one address', swappedServer],
  ['a takeover in a Cluster', () => clusterFailover('takeover')],
  ["a Cluster's master stood still", () => clusterFailover('pause')],
  ['a restart without data', emptyRestart],
])('after %s', (_, startFailover: () => Promise<any>) => {
  let failover;
  const apps: TestingModule[] = [];
  const checks = new Map<string, () => Promise<void>>();

  async function start() {
    const options = { redis: failover.redis, safeFailover: true, shutdownTimeout: 0 };
    const imports = [DistributedLockModule.forRoot(options)];
    const app = await Test.createTestingModule({ imports }).setLogger(recordingLogger()).compile();
    apps.push(await app.init());
    return app.get(LockService);
  }

  beforeAll(async () => {
    failover = await startFailover();
    const [holder, rival] = [await start(), await start()];
    await skipPause(failover.cluster ? await failover.cluster.masters() : [failover.master]);
    await Promise.all([holder, rival].map(untilGranting));
    const rest = await Promise.all(STORIES.map(([, story]) => story({ holder, rival, key: failover.key() })));
    await failover.cut();
    await Promise.all(rest.map(async (lost, at) => checks.set(STORIES[at][0], await lost())));
    await failover.promote();

    // The new master is too young for grants, but these open only once both have checked in.
    const { admin } = failover.replica ?? failover.master;
    const identity = /master_replid:(\w{16})/.exec(await admin.info('replication'))![1];
    const haveCheckedIn = async () => {
      const [roster] = await admin.keys('redisson_lock_roster:*');
      const entries = roster ? await admin.hvals(roster) : [];
      return entries.filter((entry) => entry.startsWith(`${identity} `)).length === 2;
    };
    await until(haveCheckedIn, { timeout: 25_000, what: 'both to check in' });
    await skipPause([{ admin }]);
    await Promise.all([holder, rival].map(untilGranting));
  }, 120_000);

  afterAll(async () => {
    await Promise.all(apps.map((app) => app.close()));
    await failover.stop();
  });

  it.each(STORIES.map(([name]) => name))('%s', (name) => checks.get(name)!());
});
