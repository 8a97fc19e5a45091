import { startProxy } from '../../tooling/redis/index.js';
import { sum } from '../harness/statistics.js';

export const BASELINE = 'redis-semaphore';
/** Our default `keyPrefix`. */
export const KEY_PREFIX = 'lock:';
export const RIVALS = ['ours', BASELINE];
export const RENEWING = ['ours', 'redis-semaphore', 'redlock', 'node-redisson', 'redisson'];
export const EVERYONE = [...RENEWING, 'set-nx'];

/** Where turns are long, `peerRounds` limits the rounds of all but ours and the baseline. */
export const entrantsOf = (contenders, peerRounds) =>
  contenders.map((contender) => ({
    name: contender,
    contender,
    maxRounds: RIVALS.includes(contender) ? undefined : peerRounds,
  }));

const NODE_WARM_UP_SECONDS = 1;
const JVM_SLICE_SECONDS = 2;
const MAX_SLICES_PER_JVM = 15;
const QUIET_JIT_SHARE = 0.1;

/** Warms up on free keys, which make the most calls for a JIT compiler to count, then on `realLoad(seconds)`. */
export async function warmUp(team, realLoad, modeOptions, nodeSeconds = NODE_WARM_UP_SECONDS) {
  const freeKeys = (seconds) => loopOnAll(team, { ...modeOptions, callers: 32, seconds });
  for (const load of [freeKeys, realLoad].filter(Boolean)) {
    await (team.isJava ? untilJitIsQuiet(team.workers, load) : load(nodeSeconds));
  }
}

// A fixed time would not do: JVMs that share a few cores need far longer than one alone.
async function untilJitIsQuiet(jvms, load) {
  const compilingMs = async () => sum(await Promise.all(jvms.map((jvm) => jvm.call('compilingMs'))));
  for (let slice = 0; slice < MAX_SLICES_PER_JVM * jvms.length; slice++) {
    const before = await compilingMs();
    await load(JVM_SLICE_SECONDS);
    if ((await compilingMs()) - before < QUIET_JIT_SHARE * JVM_SLICE_SECONDS * 1000 * jvms.length) return;
  }
}

export function loopOnAll(team, parameters) {
  return Promise.all(team.workers.map((worker, process) => worker.call('loop', { ...parameters, process })));
}

/** An address for Redis at which every reply and message comes `delayMs` late. It closes with the team. */
export async function delayedTarget(team, delayMs) {
  const proxy = await startProxy(team.stage.redis);
  team.servers.push(proxy);
  proxy.delayReplies(delayMs);
  return { url: proxy.url };
}

/** Where a team's workers find Redis: behind a proxy, if the workload has a `delayMs`. */
export async function targetFor(team) {
  const { delayMs } = team.workload;
  return delayMs ? delayedTarget(team, delayMs) : team.stage.target;
}

/** The keys in Redis, but for those that our module keeps for each server and not for each lock. */
export async function countLocks(admin) {
  const others = await Promise.all(
    ['reports', 'roster'].map((name) => admin.keys(`redisson_lock_${name}:*`)),
  );
  return (await admin.dbsize()) - others.flat().length;
}

export async function timed(action) {
  const startedAt = performance.now();
  const result = await action();
  return { result, elapsedMs: performance.now() - startedAt };
}
