import { sum } from './statistics.js';

const SLOWLOG_FLOOR_MS = 0.5;

const SCRIPT_COMMANDS = ['eval', 'evalsha', 'eval_ro', 'evalsha_ro', 'fcall'];
// These two lock with plain commands too. For the others, the same counters show what ran inside scripts.
const PLAIN_COMMANDS = { 'redis-semaphore': ['set'], 'set-nx': ['set', 'del'] };
// What the benchmark sends to read these counters.
const OWN_COMMANDS = /^(info|config|slowlog)\b/;

/** Starts counting, and returns a function that reads what Redis has done since. */
export async function meterRedis(admin, contender) {
  await admin.config('RESETSTAT');
  const cpuBefore = await cpuMs(admin);
  return async () => {
    const stats = await commandStats(admin);
    const total = (figure, names) =>
      sum(stats.filter(({ name }) => names.includes(name)).map((row) => row[figure]));
    return {
      lockCalls: total('calls', [...SCRIPT_COMMANDS, ...(PLAIN_COMMANDS[contender] ?? [])]),
      // Redis counts the commands inside a script too, and a script's time includes theirs.
      commands: sum(stats.map(({ calls }) => calls)),
      scriptMicros: total('micros', SCRIPT_COMMANDS),
      redisCpuMs: (await cpuMs(admin)) - cpuBefore,
    };
  };
}

/** Starts watching, and returns a function that reads how long the slowest command since then took. */
export async function watchSlowlog(admin) {
  await admin.config('SET', 'slowlog-log-slower-than', SLOWLOG_FLOOR_MS * 1000);
  await admin.config('SET', 'slowlog-max-len', 100_000);
  await admin.slowlog('RESET');
  return async () => {
    const entries = await admin.slowlog('GET', 100_000);
    return entries.reduce((longest, [, , micros]) => Math.max(longest, micros / 1000), SLOWLOG_FLOOR_MS);
  };
}

/** The CPU time of a server, or of all nodes of a Cluster. */
export async function cpuMsOf(redis) {
  return sum(await Promise.all((redis.nodes ?? [redis]).map(({ admin }) => cpuMs(admin))));
}

export async function usedMemory(admin) {
  return field(await admin.info('memory'), 'used_memory');
}

async function commandStats(admin) {
  const lines = (await admin.info('commandstats')).matchAll(/^cmdstat_(\S+?):calls=(\d+),usec=(\d+)/gm);
  return [...lines]
    .map(([, name, calls, micros]) => ({ name, calls: Number(calls), micros: Number(micros) }))
    .filter(({ name }) => !OWN_COMMANDS.test(name));
}

async function cpuMs(admin) {
  const info = await admin.info('cpu');
  return (field(info, 'used_cpu_sys') + field(info, 'used_cpu_user')) * 1000;
}

const field = (info, name) => Number(new RegExp(`^${name}:(\\S+)`, 'm').exec(info)[1]);
