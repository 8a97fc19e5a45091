// Each kind of write that a failover can lose, and what must hold on the new master.
import type { DistributedLockModuleOptions, Lock, LockOptions, LockService } from '../../lib/index.js';
import { MODES } from '../contract/backends.js';
import { failure, track } from './async.js';

/** So long that no renewal or expiry comes to a test's aid. */
export const LEASE = '30m';
const MINUTE = 60_000;
const HOUR = 60 * MINUTE;

export const VARIANTS = MODES.flatMap(({ mode, hold, rival }) => [
  { label: mode, hold, rival },
  { label: `${mode}-leaseTime`, hold: { ...hold, leaseTime: LEASE }, rival: { ...rival, leaseTime: LEASE } },
]);

interface Stage {
  locks: LockService;
  key: string;
  hold: LockOptions;
  rival: LockOptions;
  /** Whether the failover protection is on, as it is by default. */
  protects: boolean;
  /** What is written before this resolves reaches the new master, and what is written after it does not. */
  cut(): Promise<void>;
}

/** Throws until the new master is right. It asks through another application, so the holder stays idle. */
export type Check = (witness: LockService) => Promise<void>;

export interface LostWrite {
  name: string;
  settings?: Partial<DistributedLockModuleOptions>;
  play(stage: Stage): Promise<Check>;
}

const nest = (locks: LockService, lock: Lock, options: LockOptions) =>
  lock.run(() => locks.acquire(lock.key, options));

const isFree =
  (key: string): Check =>
  async (witness) =>
    expect(await witness.inspect(key)).toBeNull();

const hasDepth =
  (lock: Lock, count: number): Check =>
  async (witness) => {
    expect((await witness.inspect(lock.key))?.holders).toEqual([{ owner: lock.owner, count }]);
    expect(lock.held).toBe(true);
  };

const lastsAbout =
  (key: string, time: number): Check =>
  async (witness) => {
    const ttl = (await witness.inspect(key))?.ttl ?? 0;
    expect(ttl).toBeGreaterThan(time - 2 * MINUTE);
    expect(ttl).toBeLessThanOrEqual(time + 1000);
  };

/** The protection writes it again for its work, which may not heed the signal. */
const isTold =
  (lock: Lock, protects: boolean): Check =>
  async (witness) => {
    const holders = async () => (await witness.inspect(lock.key))?.holders.map(({ owner }) => owner);
    expect(lock.signal.reason).toMatchObject({ code: 'LOCK_LOST', reason: 'removed' });
    expect(await holders()).toEqual(protects ? [lock.owner] : undefined);
    expect((await failure(lock.extend('1m'))).code).toBe('LOCK_LOST');
    expect(await holders()).toEqual(protects ? [lock.owner] : undefined);
  };

async function loseRelease({ locks, key, hold, cut }: Stage) {
  const lock = await locks.acquire(key, hold);
  await cut();
  await lock.release();
  return isFree(key);
}

export async function loseGrant({ locks, key, hold, protects, cut }: Stage) {
  await cut();
  return isTold(await locks.acquire(key, hold), protects);
}

export const LOST_WRITES: LostWrite[] = [
  { name: 'a lost grant is told, and made again only by the protection', play: loseGrant },
  {
    name: 'a lost extend is written again',
    async play({ locks, key, hold, cut }) {
      const lock = await locks.acquire(key, hold);
      await cut();
      await lock.extend('5h');
      return async (witness) => {
        await lastsAbout(key, 5 * HOUR)(witness);
        expect(lock.held).toBe(true);
      };
    },
  },
  {
    name: 'a lost re-entry is counted again, with its longer lease',
    async play({ locks, key, hold, cut }) {
      const lock = await locks.acquire(key, hold);
      await cut();
      await nest(locks, lock, { ...hold, leaseTime: '5h' });
      return async (witness) => {
        await hasDepth(lock, 2)(witness);
        await lastsAbout(key, 5 * HOUR)(witness);
      };
    },
  },
  {
    name: 'a lost end of a re-entry is counted again',
    async play({ locks, key, hold, cut }) {
      const lock = await locks.acquire(key, hold);
      const inner = await nest(locks, lock, hold);
      await cut();
      await inner.release();
      return hasDepth(lock, 1);
    },
  },
  {
    name: 'a lost step down from a write to a read is made again',
    async play({ locks, key, hold: { leaseTime }, cut }) {
      const write = await locks.acquire(key, { mode: 'write', leaseTime });
      const read = await nest(locks, write, { mode: 'read', leaseTime });
      await cut();
      await write.release();
      return async (witness) => {
        expect((await witness.inspect(key))?.mode).toBe('read');
        expect(read.held).toBe(true);
      };
    },
  },
  { name: 'a lost release is sent again by a process that holds nothing', play: loseRelease },
  {
    name: 'a lost release is sent again with replicas',
    settings: { replicas: { count: 1, timeout: 2900 } },
    play: loseRelease,
  },
  {
    name: 'a lost hand-over ends the first hold, and the next holder is told',
    async play({ locks, key, hold, rival, protects, cut }) {
      const first = await locks.acquire(key, hold);
      const second = track(locks.acquire(key, rival));
      await cut();
      await first.release();
      return isTold(await second, protects);
    },
  },
  {
    name: 'a lost run of hand-overs that has ended frees the key',
    async play({ locks, key, hold, rival, cut }) {
      const first = await locks.acquire(key, hold);
      const others = track(Promise.all([1, 2, 3].map(() => locks.withLock(key, () => {}, rival))));
      await cut();
      await first.release();
      await others;
      return isFree(key);
    },
  },
  {
    name: 'a release that is sent again spares a later hold of the same caller',
    play: ({ locks, key, hold, cut }) =>
      // Inside another lock, where both holds are most likely to get one owner.
      locks.acquire(`{lock:${key}}:outer`).then((outer) =>
        outer.run(async () => {
          const marker = await locks.acquire(`{lock:${key}}:marker`, hold);
          await locks.withLock(key, () => {}, hold);
          const later = await locks.acquire(key, hold);
          await cut();
          await marker.release();
          return async (witness: LockService) => {
            await isFree(marker.key)(witness);
            await hasDepth(later, 1)(witness);
          };
        }),
      ),
  },
  {
    name: 'a lost detach spends its ticket, and is not sent again as a release',
    async play({ locks, key, hold, cut }) {
      const marker = await locks.acquire(`{lock:${key}}:marker`, hold);
      const lock = await locks.acquire(key, hold);
      await cut();
      const ticket = await lock.detach('5h');
      await marker.release();
      return async (witness) => {
        await isFree(marker.key)(witness);
        expect((await witness.inspect(key))?.holders).toEqual([{ owner: lock.owner, count: 1 }]);
        expect((await failure(witness.resume(ticket))).reason).toBe('spent-ticket');
      };
    },
  },
  {
    name: 'a lost resume is told, and is not sent again as a release of its ticket',
    async play({ locks, key, hold, protects, cut }) {
      const marker = await locks.acquire(`{lock:${key}}:marker`, hold);
      const ticket = await locks.withLock(key, (lock) => lock.detach('5h'), hold);
      await cut();
      const lock = await locks.resume(ticket);
      await marker.release();
      return async (witness) => {
        await isFree(marker.key)(witness);
        expect(lock.signal.reason).toMatchObject({ code: 'LOCK_LOST', reason: 'removed' });
        await (protects ? isTold(lock, true) : lastsAbout(key, 5 * HOUR))(witness);
      };
    },
  },
  {
    name: 'the rest of holdAtLeast is shortened where the new master has a whole lease',
    async play({ locks, key, hold, cut }) {
      const lock = await locks.acquire(key, { ...hold, holdAtLeast: '10m' });
      await cut();
      await lock.release();
      return lastsAbout(key, 10 * MINUTE);
    },
  },
  {
    name: 'the rest of holdAtLeast is lengthened where the new master has too little',
    async play({ locks, key, hold, cut }) {
      const lock = await locks.acquire(key, hold);
      await cut();
      const inner = await nest(locks, lock, {
        ...hold,
        holdAtLeast: '5h',
        leaseTime: hold.leaseTime && '5h',
      });
      await inner.release();
      await lock.release();
      return lastsAbout(key, 5 * HOUR);
    },
  },
  {
    name: 'the rest of holdAtLeast is made again only by the protection where the new master lacks the lock',
    async play({ locks, key, hold, protects, cut }) {
      const marker = await locks.acquire(`{lock:${key}}:marker`, hold);
      await cut();
      await locks.withLock(key, () => {}, { ...hold, holdAtLeast: '10m' });
      await marker.release();
      return async (witness) => {
        await isFree(marker.key)(witness);
        await (protects ? lastsAbout(key, 10 * MINUTE) : isFree(key))(witness);
      };
    },
  },
];
