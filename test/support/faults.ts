import type { DistributedLockModuleOptions, Lock, LockService } from '../../lib/index.js';
import { hasBinary, startProxy, startRedis } from '../../tooling/redis/index.js';
import { closeAfterTest, startReplicaApp } from './apps.js';
import { until } from './async.js';

/** For tests that kill, pause or join servers, which a container does not allow. */
export const describeWithBinary = hasBinary() ? describe : describe.skip;

export async function stopAfterTest<T extends { stop(): Promise<void> }>(starting: Promise<T>): Promise<T> {
  const started = await starting;
  closeAfterTest({ close: () => started.stop() });
  return started;
}

/** A proxy before each node, and the `natMap` that leads a Cluster's client through them. */
export async function startProxies(nodes: any[]) {
  const proxies = await Promise.all<any>(nodes.map((node) => stopAfterTest(startProxy(node))));
  const natMap = Object.fromEntries<any>(
    nodes.map(({ host, port }, at) => [`${host}:${port}`, { host, port: proxies[at].port }]),
  );
  return { proxies, natMap };
}

/** A server for the whole file. The object is filled in before the first test. */
export function sharedServer(start: () => Promise<any> = startRedis) {
  const shared: any = {};
  beforeAll(
    async () => void Object.defineProperties(shared, Object.getOwnPropertyDescriptors(await start())),
  );
  beforeEach(() => Promise.all((shared.nodes ?? [shared]).map(dropMembers)));
  afterAll(() => shared.stop());
  return shared;
}

/** A failover is not to wait for the processes of earlier tests, which may have died or left locks behind. */
async function dropMembers({ admin, responsive }) {
  if (!admin || !responsive) return;
  for (const roster of await admin.keys('redisson_lock_roster:*').catch(() => [])) {
    // A replica refuses, and gets it from its master.
    const members = (await admin.hkeys(roster).catch(() => [])).filter((field) => field.startsWith('@'));
    if (members.length > 0) await admin.hdel(roster, members).catch(() => {});
  }
}

/** An application that has reached Redis. */
export async function startConnected(options: DistributedLockModuleOptions) {
  const started = await startReplicaApp(options);
  await untilAvailable(started.locks);
  await untilJoined(started.locks);
  return started;
}

/** Until then, grants wait for a check-in, and may not reach Redis in the order of their calls. */
export function untilJoined({ engine }: LockService) {
  const hasJoined = ({ checkedIn, fault }) => checkedIn || fault;
  return until(() => (engine.holds.membership as any)?.sessions.every(hasJoined) ?? true, {
    timeout: 20_000,
  });
}

export function untilAvailable(locks: LockService) {
  return until(async () => (await locks.inspect('connected')) === null, { timeout: 20_000 });
}

/** An application behind a proxy, and a rival with a sound network. */
export async function startBehindProxy(server, settings: Partial<DistributedLockModuleOptions> = {}) {
  const proxy = await stopAfterTest(startProxy(server));
  const { locks: rival } = await startConnected({ redis: server.url, ...settings });
  return { proxy, rival, ...(await startConnected({ redis: proxy.url, ...settings })) };
}

export async function timed<T>(work: () => Promise<T>) {
  const startedAt = performance.now();
  const value = await work();
  return { value, time: performance.now() - startedAt };
}

/** Every key but the rosters, which stay for good. */
export async function keysOn({ admin }): Promise<string[]> {
  return (await admin.keys('*')).filter((key) => !key.startsWith('redisson_lock_roster:'));
}

/** The channels of a key on which somebody listens. */
export async function channelsOf({ admin }, key: string): Promise<string[]> {
  const classic = await admin.call('PUBSUB', 'CHANNELS');
  const sharded = await admin.call('PUBSUB', 'SHARDCHANNELS').catch(() => []);
  return [...classic, ...sharded].filter((channel) => channel.includes(key));
}

export function untilListening(server, key: string) {
  return until(async () => (await channelsOf(server, key)).length > 0, { what: `a listener for ${key}` });
}

export async function callsOf({ admin }, command: string) {
  const stats = await admin.info('commandstats');
  return Number(new RegExp(`cmdstat_${command}:calls=(\\d+)`).exec(stats)?.[1] ?? 0);
}

/** Resolves once the key's expiry has been pushed back. */
export async function untilRenewed({ admin }, key: string) {
  let previous = Infinity;
  const hasRisen = async () => {
    const before = previous;
    previous = await admin.pttl(`lock:${key}`);
    return before > 0 && previous > before;
  };
  await until(hasRisen, { timeout: 15_000, what: `a renewal of ${key}` });
}

/** Resolves once the holder writes to this server, which it may not do straight after a failover. */
export function untilExtendedAt({ admin }, lock: Lock) {
  return until(async () => {
    await lock.extend('2m');
    return (await admin.pttl(`lock:${lock.key}`)) > 60_000;
  });
}

export const times = <T>(length: number, make: (index: number) => T) =>
  Array.from({ length }, (_, index) => make(index));
