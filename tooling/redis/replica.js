import { requireBinary } from './find.js';
import { startRedis } from './server.js';
import { until } from './until.js';

/** Starts a replica of a server, or of a proxy in front of one. It inherits the password and TLS. */
export async function startReplica(master, { args = [], ...options } = {}) {
  await requireBinary('Replication');
  const replica = await startRedis({
    password: master.password,
    tls: Boolean(master.ca),
    ...options,
    args: ['--replicaof', master.host, `${master.port}`, ...args],
  });
  try {
    await master.admin?.config('SET', 'repl-diskless-sync-delay', '0');
    await untilInSync(replica, master);
    return replica;
  } catch (error) {
    await replica.stop();
    throw error;
  }
}

export async function replicationInfo(server) {
  const text = await server.admin.info('replication');
  return Object.fromEntries([...text.matchAll(/^(\w+):(.*)$/gm)].map(([, name, value]) => [name, value]));
}

/** Keeps the replica from its master until `action` has ended. */
export async function withLinkCut({ admin, password }, action) {
  try {
    // A Cluster or Sentinel replica cannot be pointed at a proxy, but a wrong password keeps it from reconnecting.
    await admin.config('SET', 'masterauth', 'cut off');
    await admin.config('SET', 'masteruser', 'nobody');
    await admin.call('CLIENT', 'KILL', 'TYPE', 'master');
    return await action();
  } finally {
    await admin.config('SET', 'masteruser', '');
    await admin.config('SET', 'masterauth', password ?? '');
  }
}

export function untilInSync(replica, master) {
  const isInSync = async () => {
    const masterInfo = master.admin && (await replicationInfo(master));
    const info = await replicationInfo(replica);
    if (info.master_link_status !== 'up' || Number(info.master_port) !== master.port) return false;
    if (!masterInfo) return true;
    const isOnline = Object.values(masterInfo).some((line) =>
      line.includes(`port=${replica.port},state=online`),
    );
    return isOnline && Number(info.slave_repl_offset) >= Number(masterInfo.master_repl_offset);
  };
  return until(isInSync, { timeout: 20_000, what: `port ${replica.port} to replicate port ${master.port}` });
}
