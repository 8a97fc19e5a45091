import type { DistributedLockModuleOptions, LockService } from '../../lib/index.js';
import { startProxy, startRedis } from '../../tooling/redis/index.js';
import { startReplicaApp } from '../support/apps.js';
import { sleep, uniqueKey, until } from '../support/async.js';
import { cutLink, swappedServer } from '../support/failovers.js';
import { stopAfterTest } from '../support/faults.js';

export type Settings = Partial<DistributedLockModuleOptions>;

export const ROSTER = 'redisson_lock_roster:lock:';
/** Long enough that a busy machine loses no membership. */
export const LEASE = 3000;
export const GRACE = 4000;

/** Spares a test the pause of a first use, by ending it in the roster. */
export async function skipPause(servers: any[]) {
  const opened = async ({ admin }) => {
    const rosters = await admin.keys('redisson_lock_roster:*');
    for (const roster of rosters) await admin.hset(roster, 'closed', 0);
    return rosters.length > 0;
  };
  await until(async () => (await Promise.all(servers.map(opened))).every(Boolean));
}

export function untilGranting(locks: LockService) {
  // Enough keys to meet every master of a Cluster.
  const keys = Array.from({ length: 40 }, (_, at) => `open:${at}`);
  return Promise.all(keys.map((key) => locks.withLock(uniqueKey(key), () => {})));
}

/** An application with the option, once it grants locks. */
export async function startMember(redis, masters: any[], settings: Settings = {}) {
  const started = await startReplicaApp({ redis, safeFailover: LEASE, ...settings });
  await skipPause(masters);
  await untilGranting(started.locks);
  return started;
}

/** An application with no option, once it grants locks. */
export function startDefault(redis, masters: any[], settings: Settings = {}) {
  return startMember(redis, masters, { safeFailover: undefined, ...settings });
}

/** A holder behind a proxy and a rival, on a master whose replica can be cut off and promoted. */
export async function startPairOn(server, masters: any[], settings: Settings = {}) {
  const proxy = await stopAfterTest(startProxy(server));
  const holder = await startMember(proxy.url, masters, settings);
  const rival = await startMember(server.url, masters, settings);
  return { proxy, holder: holder.locks, rival: rival.locks, logs: rival.logs, holderApp: holder.app };
}

export async function startOnServer(settings: Settings = {}) {
  const server = await stopAfterTest(startRedis());
  return { server, ...(await startPairOn(server, [server], settings)) };
}

export async function startOnSwapped(settings: Settings = {}) {
  const failover = await stopAfterTest(swappedServer());
  const { master, replica, address } = failover;
  const pair = await startPairOn(address, [master], settings);
  await untilOld(replica, ((settings.safeFailover as number) ?? LEASE) * (4 / 3));
  return {
    ...pair,
    master,
    replica,
    address,
    cut: () => cutLink(replica, master),
    promote: failover.promote,
  };
}

/** A server that has just started pauses for that alone. */
export async function untilOld({ admin }, grace = GRACE) {
  const uptime = Number(/uptime_in_seconds:(\d+)/.exec(await admin.info('server'))![1]);
  await sleep(Math.max(grace - (uptime - 1) * 1000, 0));
}

export const membersOf = async ({ admin }) =>
  (await admin.hkeys(ROSTER)).filter((field) => field.startsWith('@'));

export const stateOf = ({ admin }) => admin.hget(ROSTER, 'state');

export function untilState(server, state: string) {
  return until(async () => (await stateOf(server)) === state, { what: `a roster that is ${state}` });
}

/** Demotes and promotes a server in one step, which keeps its data and its connections. */
export function changeIdentity({ admin, host, port }) {
  return admin.multi().replicaof(host, port).replicaof('NO', 'ONE');
}
