import { join } from 'node:path';
import type { DistributedLockModuleOptions, LockService } from '../../../lib/index.js';
import { startCluster, startRedis } from '../../../tooling/redis/index.js';
import { untilGranting } from '../../failover/support.js';
import { sleep, track } from '../../support/async.js';
import { describeWithBinary, sharedServer, startConnected, untilAvailable } from '../../support/faults.js';
import { bootModule, moduleOf } from '../../support/nest.js';
import { FIRST, folderOf, PREVIOUS } from './old-build.js';

type Settings = Partial<DistributedLockModuleOptions>;

export interface Release {
  name: string;
  commit: string;
  settings?: Settings;
}

export const FIRST_RELEASE: Release = { name: '0.1.0', commit: FIRST };
export const PREVIOUS_OFF: Release = { name: PREVIOUS, commit: PREVIOUS };
export const PREVIOUS_ON: Release = {
  name: `${PREVIOUS} with safeFailover`,
  commit: PREVIOUS,
  settings: { safeFailover: true },
};

/** With `safeFailover`, it needs the `masters`, to be spared the 40 s of a first use. */
export async function startOld(
  options: Settings,
  release = FIRST_RELEASE,
  masters: any[] = [],
): Promise<LockService> {
  const old = await import(join(folderOf(release.commit), 'dist/esm/index.js'));
  const settings = { shutdownTimeout: 0, ...options, ...release.settings };
  const imports = [old.DistributedLockModule.forRoot(settings)];
  const locks = (await bootModule(moduleOf({ imports }))).app.get(old.LockService);
  await untilAvailable(locks);
  if (settings.safeFailover) await skippingPauses(masters, untilGranting(locks));
  return locks;
}

/** Ends each pause that the rosters begin until the promise settles, but not their wait for members. */
export async function skippingPauses<T>(masters: any[], promise: Promise<T>): Promise<T> {
  const tracked = track(promise);
  while (!tracked.settled) {
    for (const { admin } of masters)
      for (const roster of await admin.keys('redisson_lock_roster:*')) await admin.hset(roster, 'closed', 0);
    await Promise.race([sleep(20), promise.catch(() => {})]);
  }
  return promise;
}

const startNew = async (options) => (await startConnected(options)).locks;

export interface Deploy {
  /** The masters. */
  servers(): any[];
  /** One replica of each release, in the order that the enclosing `describe` names. */
  start(settings?: Settings): Promise<[LockService, LockService]>;
  /** The same, for a test that needs to know which is which. */
  startPair(): Promise<{ old: LockService; today: LockService }>;
}

/** Runs `define` once on one server and once on a Cluster, for what only today's code can ask. */
export function describeOldAndNew(
  define: (start: () => Promise<[old: LockService, today: LockService]>) => void,
) {
  const on = (startServer: () => Promise<unknown>) => () => {
    const server = sharedServer(startServer);
    define(async () => {
      const options = { redis: server.url ?? server.client({ lazyConnect: true }) };
      return [await startOld(options), await startNew(options)];
    });
  };
  describe('standalone', on(startRedis));
  describeWithBinary('on a Cluster', on(startCluster));
}

/** Runs `define` twice for each release, on one server: with the old release first, and with today's code first. */
export function describeBothWays(
  startServer: () => Promise<unknown>,
  define: (deploy: Deploy) => void,
  releases = [FIRST_RELEASE],
) {
  const server = sharedServer(startServer);
  const servers = () => server.nodes ?? [server];
  const orders = releases.flatMap((release): [string, Release, boolean][] => [
    [`${release.name}, then today's code`, release, true],
    [`today's code, then ${release.name}`, release, false],
  ]);
  describe.each(orders)('%s', (_, release, oldFirst) => {
    async function start(settings?: Settings): Promise<[LockService, LockService]> {
      const options = { redis: server.url ?? server.client({ lazyConnect: true }), ...settings };
      const starts = [() => startOld(options, release, servers()), () => startNew(options)];
      const [first, second] = oldFirst ? starts : starts.reverse();
      return [await first!(), await second!()];
    }
    async function startPair() {
      const [first, second] = await start();
      return oldFirst ? { old: first, today: second } : { old: second, today: first };
    }
    define({ servers, start, startPair });
  });
}

/** Runs `define` both ways, on a standalone server and on a Cluster. */
export function describeDeploy(
  define: (deploy: Deploy) => void,
  releases = [FIRST_RELEASE, PREVIOUS_OFF, PREVIOUS_ON],
) {
  describe('standalone', () => describeBothWays(startRedis, define, releases));
  describeWithBinary('on a Cluster', () => describeBothWays(startCluster, define, releases));
}
