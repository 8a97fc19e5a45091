import { until } from '../../../tooling/redis/index.js';
import { replicationInfo } from '../../../tooling/redis/replica.js';
import { now } from '../clock.js';
import { GRACE } from '../settings.js';
import { watchArrivals } from './arrivals.js';
import { follow, markKeyBeside, WriteLog } from './write-log.js';

/** The next failover would start the grace period anew, and what this one left would never be overdue. */
export const PEACE = GRACE + 1000;

/**
 * Holds the checker back during a failover of the lock's master, and tells it which holds lost a write and when
 * each worker reached the new master. A master that `restarts` is its own heir.
 */
export async function withEvidence({ topology, history, workers, lock, replicas, restarts }, failOver) {
  const { checker } = history;
  await topology.settle();
  const master = await topology.masterOf(lock);
  const heir = restarts ? master : await replicaOf(master, topology);
  const markKey = markKeyBeside(lock);
  const log = new WriteLog();
  const stops = [];
  const watch = async () => stops.push(await follow(master, log, markKey));

  const startedAt = now();
  history.open('failover', startedAt);
  const ends = new Map(workers.map(({ name }) => [name, checker.disturbances.begin(name, startedAt)]));
  const arrivedAt = new Map();
  let servingAt;
  const lostWrites = async () => {
    try {
      await watch();
      await failOver({ master, heir, watch });
      // A Cluster's node serves nothing for its first two seconds.
      const [lastMark] = await until(() => heir.admin.mget(markKey), { what: 'the new master to serve' });
      servingAt = now();
      await topology.settle();
      return log.writtenSince(Number(lastMark));
    } finally {
      for (const stop of stops) stop();
    }
  };
  const arrivals = () =>
    watchArrivals(heir, workers, (name) => {
      arrivedAt.set(name, now());
      ends.get(name)(now());
    });
  const losing = lostWrites();
  const [lost] = await Promise.all([losing, restarts ? losing.then(arrivals) : arrivals()]);
  history.count('lostWrites', lost.size);
  // With `replicas` nobody may have believed in a write that the only replica did not have.
  if (!replicas) checker.addLostWrites(lost, startedAt);
  history.close('failover');
  return { lost, servingAt, arrivals: arrivedAt };
}

async function replicaOf(master, { nodes }) {
  const infos = await Promise.all(nodes.map(replicationInfo));
  return nodes[infos.findIndex((info) => Number(info.master_port) === master.port)];
}
