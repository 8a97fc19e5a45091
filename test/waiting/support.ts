import type { LockOptions, LockService } from '../../lib/index.js';
import { sleep, until } from '../support/async.js';
import { startConnected, startProxies, times } from '../support/faults.js';

/** The modes in which processes take turns. */
export const IN_TURN: { mode: string; options: LockOptions }[] = [
  { mode: 'exclusive', options: {} },
  { mode: 'write', options: { mode: 'write' } },
  { mode: 'semaphore', options: { mode: 'semaphore', permits: 1 } },
];

export async function startNear(server, settings = {}) {
  return (await startConnected({ redis: server.url ?? server.client({ lazyConnect: true }), ...settings }))
    .locks;
}

/** A process that reaches every node through a proxy. */
export async function startFar(server, settings = {}) {
  const nodes = server.nodes ?? [server];
  const { proxies, natMap } = await startProxies(nodes);
  const redis = server.nodes ? server.client({ lazyConnect: true, natMap }) : proxies[0].url;
  const { locks } = await startConnected({ redis, ...settings });
  const moveAway = (delay: number) => proxies.forEach((proxy) => proxy.delayReplies(delay));
  return { locks, proxy: proxies[0], moveAway };
}

/** Callers that take the key again and again. `holder.inside` counts those that hold it, across loops. */
export function loop(
  locks: LockService,
  key: string,
  options: LockOptions,
  { callers = 1, work = 50, holder = { inside: 0 } } = {},
) {
  let stopped = false;
  const hold = async () => {
    expect(++holder.inside).toBeLessThanOrEqual(options.permits ?? 1);
    looping.grants++;
    if (!stopped) await sleep(work);
    holder.inside--;
  };
  const ended = Promise.all(
    times(callers, async () => {
      while (!stopped) await locks.withLock(key, hold, options);
    }),
  );
  ended.catch(() => {});
  const looping = {
    grants: 0,
    async untilMore(count: number) {
      const goal = looping.grants + count;
      await Promise.race([ended, until(() => stopped || looping.grants >= goal, { timeout: 30_000 })]);
    },
    stop: () => ((stopped = true), ended),
  };
  return looping;
}

export const rowOf = (key: string, mode = 'exclusive') => `redisson_lock_turns_${mode}:{lock:${key}}`;

export function untilInRow({ admin }, key: string, mode: string, processes = 1) {
  return until(async () => (await admin.get(rowOf(key, mode)))?.split(' ').length === processes + 1);
}

export function untilNothingLeft(server, key: string) {
  const keys = () => Promise.all((server.nodes ?? [server]).map(({ admin }) => admin.keys(`*${key}*`)));
  // Well within the life of a row or a place, so expiry does not do it.
  return until(async () => (await keys()).flat().length === 0, { timeout: 4000, what: `${key} to go` });
}

/** How often Redis ran each command during `work`, in scripts too. */
export async function commandsDuring({ admin }, work: () => Promise<unknown>) {
  await admin.config('RESETSTAT');
  await work();
  const stats = [...(await admin.info('commandstats')).matchAll(/cmdstat_(\S+):calls=(\d+)/g)];
  const calls: Record<string, number> = Object.fromEntries(stats.map(([, name, n]) => [name, Number(n)]));
  const all = Object.values(calls).reduce((sum, count) => sum + count, 0);
  return { calls, all, scripts: calls.evalsha ?? 0 };
}
