import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../../../tooling/redis/index.js';
import { now } from '../clock.js';
import { withEvidence } from '../faults/evidence.js';
import { evict } from '../faults/eviction.js';
import { ON_A_WORKER } from '../faults/kinds.js';
import { migrateSlot } from '../faults/migration.js';
import { GRACE, LEASE } from '../settings.js';
import { CHANGES } from './changes.js';
import { allowedPause, judgePause } from './pauses.js';
import { prepareTurnover, sendAway, turnOver } from './processes.js';

// A little more than the checker gives a released lock to go.
const PEACE = GRACE + 400;
// After a pause, so that the next round finds locks held.
const SHORTEST_WORK = 700;

/** Resolves to the time at which the last worker reached a new master, if the round has one. */
export function playRound(round) {
  return round.calm ? playCalm(round) : playChange({ ...round, ...CHANGES[round.change] });
}

/** A block that no other fault excuses, and a migration, which is not covered within a lease of a failover. */
async function playCalm(round) {
  const { topology, history, blocker, beside, protection } = round;
  const apart = topology.migrateSlot && sleep(protection.lease);
  await injectBeside(round, { kind: 'block within limit', target: blocker, delay: GRACE });
  await Promise.all([apart, ...evictBeside(round)]);
  if (!topology.migrateSlot) return;
  await Promise.all([
    migrateSlot(round).then(() => sleep(protection.lease)),
    ...evictBeside(round),
    ...beside.map((fault) => injectBeside(round, { ...fault, delay: 0 })),
  ]);
  history.count('fault:migrate slot');
}

async function playChange(round) {
  const { history, workers, lock, change, restarts, crashes, losesAll } = round;
  await Promise.all(workers.map((worker) => worker.probe(lock)));
  const joined = workers.map(({ life }) => life);
  await prepareTurnover(round);

  let outcome;
  const aside = [];
  history.open('round');
  const evidence = await withEvidence(round, async ({ master, heir }) => {
    const concerns = await round.topology.keysOn(master);
    const [startedAt, heirStartedAt] = [now(), await startOf(heir)];
    const gone = signal();
    aside.push(...round.beside.map((fault) => injectBeside(round, fault)), ...evictBeside(round));
    if (round.turnover) aside.push(turnOver(round));
    const granted = gone.promise.then(() => Promise.race(workers.map((worker) => worker.probe(lock))));
    // A failure is thrown where each is awaited.
    for (const promise of [granted, ...aside]) promise.catch(() => {});

    let lastOnOld, goneAt;
    const last = async () => {
      if (round.away) aside.push((await sendAway(round, gone.promise)).back);
      lastOnOld = now();
    };
    const onGone = () => gone.resolve((goneAt = now()));
    const changedAt = await changeMaster(round, { master, heir, last, onGone });
    const roster = sleep(GRACE).then(() => rostersOn(heir).catch(String));
    const known = { startedAt, heirStartedAt, changedAt, lastOnOld, goneAt, concerns, roster };
    outcome = granted.then((grantedAt) => ({ ...known, grantedAt }));
    outcome.catch(() => {});
  });
  const arrivedAt = now();
  const times = await outcome;
  const { lastOnOld: from, grantedAt: to, goneAt, concerns } = times;
  const facts = { name: change, restarts, crashes, losesAll, joined, concerns, from, goneAt, to };
  history.checker.corners.addChange({ ...facts, ...evidence });
  history.close('round');
  await Promise.all(aside);
  history.count(`failover:${change}`);
  await notePause({ ...round, ...times });
  if (!round.hasty) await sleep(Math.max(0, arrivedAt + PEACE - now(), to + SHORTEST_WORK - now()));
  return Math.max(...evidence.arrivals.values());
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

function evictBeside(round) {
  return round.evictions.map(({ delay, share }) => sleep(delay).then(() => evict({ ...round, share })));
}

async function injectBeside({ history, workers }, { kind, target, delay, ...details }) {
  await sleep(delay);
  await ON_A_WORKER[kind].inject({ history, worker: workers[target], rest: 0, ...details });
  history.count(`fault:${kind}`);
}

async function notePause(round) {
  const { history, change, changedAt, grantedAt } = round;
  const { cause, time: allowed } = allowedPause(round);
  const pause = grantedAt - changedAt;
  history.time(`pause, ${cause}`, pause);
  const kind = judgePause({ ...round, allowed }, history.checker.disturbances);
  const beside = round.beside.map(({ kind }) => kind).join(' and ');
  if (!kind) return;
  const detail = `no grant for ${Math.round(pause)} ms after "${change}" (${cause}), beside ${beside}`;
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
