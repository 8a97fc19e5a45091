import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../../../tooling/redis/index.js';
import { now } from '../clock.js';
import { withEvidence } from '../faults/evidence.js';
import { ON_A_WORKER, onWorker } from '../faults/kinds.js';
import { migrateSlot } from '../faults/migration.js';
import { GRACE, LEASE, SAFE_LEASE, SAFE_PAUSE } from '../settings.js';
import { CHANGES } from './changes.js';
import { judgePause, mayPause } from './pauses.js';

// A little more than the checker gives a released lock to go.
const PEACE = GRACE + 400;
// After a pause, so that the next round finds locks held.
const SHORTEST_WORK = 700;

export function playRound(round) {
  return round.calm ? playCalm(round) : playChange({ ...round, ...CHANGES[round.change] });
}

/** A block that no other fault excuses, and a migration, which the option does not cover within a lease of a failover. */
async function playCalm(round) {
  const { topology, history, blocker, beside } = round;
  const apart = sleep(SAFE_LEASE);
  await injectBeside(round, { kind: 'block within limit', target: blocker, delay: GRACE });
  if (!topology.migrateSlot) return;
  await apart;
  await Promise.all([
    migrateSlot(round).then(() => sleep(SAFE_LEASE)),
    ...beside.map((fault) => injectBeside(round, { ...fault, delay: 0 })),
  ]);
  history.count('fault:migrate slot');
}

/**
 * The option does not cover a process that joins while the heir is out of touch. So every worker has joined before
 * the round begins, and one that is killed starts again only when the old master is gone.
 */
async function playChange(round) {
  const { history, workers, lock, change } = round;
  await Promise.all(workers.map((worker) => worker.probe(lock)));

  let outcome;
  const aside = [];
  await withEvidence(round, async ({ master, heir }) => {
    const concerns = await round.topology.keysOn(master);
    const [startedAt, heirStartedAt] = [now(), await startOf(heir)];
    const gone = signal();
    aside.push(
      ...round.beside.map((fault) => injectBeside(round, { ...fault, whileDead: () => gone.promise })),
    );
    const granted = gone.promise.then(() => Promise.race(workers.map((worker) => worker.probe(lock))));
    // A failure is thrown where each is awaited.
    for (const promise of [granted, ...aside]) promise.catch(() => {});

    let lastOnOld;
    const last = async () => {
      if (round.away) aside.push((await sendAway(round, gone.promise)).back);
      lastOnOld = now();
    };
    const changedAt = await changeMaster(round, { master, heir, last, onGone: gone.resolve });
    const roster = sleep(GRACE).then(() => rostersOn(heir).catch(String));
    outcome = granted.then((grantedAt) => {
      history.checker.addFailover({ from: lastOnOld, to: grantedAt, concerns });
      return { startedAt, heirStartedAt, changedAt, grantedAt, roster };
    });
    outcome.catch(() => {});
  });
  const arrivedAt = now();
  const times = await outcome;
  await Promise.all(aside);
  history.count(`failover:${change}`);
  await notePause({ ...round, ...times });
  await sleep(Math.max(0, arrivedAt + PEACE - now(), times.grantedAt + SHORTEST_WORK - now()));
}

/** Resolves to the time at which workers could first reach the new master. */
async function changeMaster(round, { master, heir, last, onGone }) {
  const changing = round.make(round, master, last);
  if (round.restarts) return changing.then(onGone).then(now);
  const [changedAt] = await Promise.all([depose(round, master, heir).finally(onGone), changing]);
  return changedAt;
}

/** One worker hears late from the sentinels, and so stays with the old master for as long as that lingers. */
async function depose({ topology, history, workers, straggler, crashes }, master, heir) {
  const { sentinelProxies } = workers[straggler.target];
  if (!crashes) for (const proxy of sentinelProxies) proxy.delayReplies(LEASE);
  let unannouncedAt = now();
  const isAnnounced = async () => {
    const askedAt = now();
    if (await topology.isAnnounced(heir)) return true;
    unannouncedAt = askedAt;
  };
  await until(isAnnounced, { timeout: 60_000, what: 'a new master' });
  if (crashes) return unannouncedAt;
  await topology.depose(master, heir, straggler.linger);
  history.time('deposed master', now() - unannouncedAt);
  for (const proxy of sentinelProxies) proxy.restore();
  return unannouncedAt;
}

/** Resolves once the worker is dead or stands still. One that stands still does so for longer than the others wait. */
async function sendAway({ history, workers, away: { kind, target } }, masterGone) {
  const left = signal();
  const meanwhile = async () => {
    left.resolve();
    await masterGone;
    if (kind === 'still') await sleep(SAFE_PAUSE + LEASE);
  };
  const back = onWorker(({ worker }) =>
    kind === 'dead' ? worker.killWhileHolding(meanwhile) : worker.pauseWhileHolding(meanwhile),
  )({ history, worker: workers[target] });
  await Promise.race([left.promise, back]);
  history.count(`away:${kind}`);
  return { back };
}

async function injectBeside({ history, workers }, { kind, target, delay, ...details }) {
  await sleep(delay);
  await ON_A_WORKER[kind].inject({ history, worker: workers[target], rest: 0, ...details });
  history.count(`fault:${kind}`);
}

async function notePause(round) {
  const { history, change, changedAt, grantedAt } = round;
  const excused = mayPause(round);
  const pause = grantedAt - changedAt;
  history.time(excused ? 'pause allowed' : 'other pauses', pause);
  const kind = judgePause({ ...round, excused }, history.checker.disturbances);
  const beside = round.beside.map(({ kind }) => kind).join(' and ');
  if (!kind) return;
  const detail = `no grant for ${Math.round(pause)} ms after "${change}", beside ${beside}`;
  history.violation(kind, `${detail}; the roster meanwhile: ${await round.roster}`);
}

async function rostersOn({ admin }) {
  const keys = await admin.keys('redisson_lock_roster:*');
  return JSON.stringify(await Promise.all(keys.map((key) => admin.hgetall(key))));
}

async function startOf({ admin }) {
  return now() - 1000 * Number(/uptime_in_seconds:(\d+)/.exec(await admin.info('server'))[1]);
}

function signal() {
  let resolve;
  const promise = new Promise((done) => (resolve = done));
  return { promise, resolve };
}
