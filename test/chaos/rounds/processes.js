import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../clock.js';
import { onWorker } from '../faults/kinds.js';
import { GATHERING } from '../protections.js';
import { LEASE } from '../settings.js';

// A Cluster's node serves nothing for its first two seconds.
const PAST_THE_GATHERING = 2000 + GATHERING + LEASE;
// Until their next check-in, the others remember a process that has left, and a restart would cost its grace.
const UNTIL_ALL_HAVE_READ = 2000;

/** What has to happen before the round begins. The next process is loaded ahead, so that it starts on time. */
export async function prepareTurnover({ workers, turnover, away }) {
  if (!turnover && (!away || away.kind === 'still')) return;
  const worker = workers[(turnover ?? away).target];
  const leave = () => worker.close({ cleanly: true }).then(() => sleep(UNTIL_ALL_HAVE_READ));
  await Promise.all([worker.load(), turnover?.kind === 'newcomer' && leave()]);
}

/** A process ends and the next one starts, whatever Redis is doing. A newcomer's predecessor has left already. */
export async function turnOver({ history, workers, turnover: { kind, target, delay, downTime } }) {
  const worker = workers[target];
  const replace = async () => {
    if (kind === 'newcomer') await sleep(delay);
    else await (kind === 'kill' ? worker.kill() : worker.close()).then(() => sleep(downTime));
    await worker.start();
  };
  if (kind !== 'newcomer') await sleep(delay);
  // The process that shuts down is still in touch, and so is each new one.
  const end = history.checker.disturbances.begin(worker.name, now());
  await replace();
  end(now());
  history.count(`process:${kind}`);
}

/**
 * Resolves once the worker is dead or stands still. One that stands still does so for longer than the others wait.
 * If `all` are away, one is dead and the others are cut off, so the new master first sees a process without memory.
 */
export async function sendAway({ history, workers, protection, away: { kind, target } }, masterGone) {
  let onLeft;
  const left = new Promise((resolve) => (onLeft = resolve));
  const cutOff = onWorker(async ({ worker }) => {
    for (const proxy of worker.proxies) proxy.refuse();
    await masterGone.then(() => sleep(PAST_THE_GATHERING));
    for (const proxy of worker.proxies) proxy.restore();
  });
  const meanwhile = async () => {
    const others = kind === 'all' ? workers.filter((_, index) => index !== target) : [];
    onLeft(others.map((worker) => cutOff({ history, worker })));
    await masterGone;
    if (kind === 'still') await sleep(protection.grace + LEASE);
  };
  const back = onWorker(({ worker }) =>
    kind === 'still' ? worker.pauseWhileHolding(meanwhile) : worker.killWhileHolding(meanwhile),
  )({ history, worker: workers[target] });
  const othersBack = await Promise.race([left, back]);
  history.count(`process:away, ${kind}`);
  return { back: Promise.all([back, ...othersBack]) };
}
