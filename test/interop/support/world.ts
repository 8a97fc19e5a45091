import 'reflect-metadata';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, beforeEach, describe } from '@jest/globals';
import { Test } from '@nestjs/testing';
import type { Cluster, Redis } from 'ioredis';
import { DistributedLockModule, LockService } from '../../../lib/index.js';
import { until } from '../../../tooling/redis/index.js';
import { fairChannel, fairQueue, lockChannel, readWriteChannel } from './names.js';
import { type Redisson, type RedissonSettings, startRedisson } from './redisson.js';
import { startTopology, TOPOLOGIES, type Topology } from './topology.js';

export type Mode = 'exclusive' | 'fair' | 'read' | 'write';

/** Outlasts any test, so a waiter that gets in was not let in by expiry. */
export const LONG_LEASE = 120_000;
/** On both sides. */
export const WATCHDOG_TIMEOUT = 2_000;
const PROMPTLY = 3_000;
/** A waiter tries once more after it has subscribed, and only then sleeps. */
const LAST_ATTEMPT = 75;

/** Our service and Redisson on the same servers. `key` is new in every test. */
export class World {
  key!: string;
  topology!: Topology;
  redis!: Redis | Cluster;
  locks!: LockService;
  java!: Redisson;
  private keys = 0;
  private readonly cleanUps: (() => Promise<unknown>)[] = [];

  async start(name: (typeof TOPOLOGIES)[number]) {
    this.topology = await startTopology(name);
    this.cleanUps.push(this.topology.stop);
    this.redis = this.topology.client();
    this.java = await this.startRedisson();
    this.locks = await this.startService();
    // Waits out the first pause of each master, which would otherwise fall into a test that watches the clock.
    await Promise.all(Array.from({ length: 40 }, (_, at) => this.locks.withLock(`warm-up:${at}`, () => {})));
  }

  async stop() {
    for (const cleanUp of this.cleanUps.reverse()) await cleanUp();
  }

  async startRedisson(settings: RedissonSettings = {}) {
    const java = await startRedisson({
      ...this.topology.target,
      watchdogTimeout: WATCHDOG_TIMEOUT,
      ...settings,
    });
    this.cleanUps.push(java.stop);
    return java;
  }

  private async startService() {
    const lockModule = DistributedLockModule.forRoot({
      redis: this.topology.target.url ?? this.topology.client(),
      keyPrefix: '',
      watchdogTimeout: WATCHDOG_TIMEOUT,
      shutdownTimeout: 500,
    });
    const app = await Test.createTestingModule({ imports: [lockModule] }).compile();
    await app.init();
    this.cleanUps.push(() => app.close());
    return app.get(LockService);
  }

  newKey() {
    return `shared:${this.keys++}`;
  }

  /** Takes a lock on our side, for a long lease. */
  ourHold(mode: Mode, key = this.key) {
    return this.locks.acquire(key, { mode, leaseTime: LONG_LEASE });
  }

  /** Takes a lock on Redisson's side, for a long lease. */
  async javaHold(mode: Mode, key = this.key) {
    const lock = this.java.lock(mode, key);
    await lock.lock(LONG_LEASE);
    return lock;
  }

  async weCanTake(mode: Mode, key = this.key) {
    const lock = await this.locks.tryAcquire(key, { mode });
    await lock?.release();
    return lock !== null;
  }

  async javaCanTake(mode: Mode, key = this.key) {
    const lock = this.java.lock(mode, key);
    const taken = await lock.tryLock();
    if (taken) await lock.unlock();
    return taken;
  }

  /** Resolves once a waiter of either side listens on Redisson's channel, and has gone to sleep. */
  async untilAsleep(mode: Mode, key = this.key) {
    await this.topology.untilSubscribed(await this.channelOfWaiter(mode, key));
    await sleep(LAST_ATTEMPT);
  }

  private async channelOfWaiter(mode: Mode, key: string) {
    if (mode === 'fair') return fairChannel(key, await until(() => this.redis.lindex(fairQueue(key), -1)));
    return mode === 'exclusive' ? lockChannel(key) : readWriteChannel(key);
  }
}

export function describeOnEachTopology(title: string, tests: (world: World) => void) {
  for (const topology of TOPOLOGIES) {
    describe(`${title}, on ${topology}`, () => {
      const world = new World();
      beforeAll(() => world.start(topology));
      beforeEach(() => {
        world.key = world.newKey();
      });
      afterAll(() => world.stop());
      tests(world);
    });
  }
}

/** Fails the test, and does not hang it, when a waiter sleeps on. */
export function promptly<T>(waiting: Promise<T>): Promise<T> {
  const tooLate = sleep(PROMPTLY, undefined, { ref: false }).then(() => {
    throw new Error(`Still waiting after ${PROMPTLY} ms`);
  });
  return Promise.race([waiting, tooLate]);
}
