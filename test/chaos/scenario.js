import { until } from '../../tooling/redis/index.js';
import { findLeftovers } from './check/leftovers.js';
import { startLookout } from './check/lookout.js';
import { now } from './clock.js';
import { FAULTS } from './faults/kinds.js';
import { schedule } from './faults/schedule.js';
import { PROTECTIONS } from './protections.js';
import { playRound } from './rounds/play.js';
import { rounds } from './rounds/schedule.js';
import { startTicketPost } from './ticket-post.js';

const LONGEST_STALL = 60_000;

/** Runs the workers through the faults, lets them finish, and looks for what they left behind. */
export async function runScenario({ topology, workers, history }, options) {
  startTicketPost(workers, history, options.seed);
  await Promise.all(workers.map((worker) => worker.start()));
  const stopLookout = startLookout(topology, history);
  const stage = { topology, history, workers, replicas: options.replicas };
  await (options.fallback ? injectFaults : playRounds)(stage, options);
  await untilGranted(history, options.grants);

  await Promise.all(workers.map((worker) => worker.finish()));
  const masters = await topology.masters();
  for (const leftover of await findLeftovers(masters, workers)) history.violation('leftover', leftover);
  await stopLookout();
  if (options.safeFailover === 'off' || options.faults === 0) return;
  const { kept, keptWork, passedOn } = history.checker.figures;
  if (kept + keptWork === 0)
    history.violation('no hold kept', 'no work outlived a failover, so the run shows nothing');
  if (passedOn === 0) history.violation('no lock passed on', 'every hand-over went through Redis');
}

async function injectFaults(stage, options) {
  const { history, workers } = stage;
  // Faults on different targets overlap. One target has one at a time.
  const underWay = new Map();
  for (const { kind, afterGrants, target, ...details } of schedule(options)) {
    await untilGranted(history, afterGrants);
    await underWay.get(target);
    const fault = FAULTS[options.topology][kind].inject({ ...stage, worker: workers[target], ...details });
    const counted = fault.then(() => history.count(`fault:${kind}`));
    // A failure is thrown where the fault is awaited.
    counted.catch(() => {});
    underWay.set(target, counted);
  }
  await Promise.all(underWay.values());
}

async function playRounds(stage, options) {
  const protection = PROTECTIONS[options.safeFailover];
  let lastChangeAt = -Infinity;
  for (const { afterGrants, ...round } of rounds(options)) {
    await untilGranted(stage.history, afterGrants);
    const startedAt = now();
    lastChangeAt = (await playRound({ ...stage, ...round, protection, lastChangeAt })) ?? lastChangeAt;
    stage.history.time('rounds', now() - startedAt);
  }
}

async function untilGranted(history, wanted) {
  while (history.grants < wanted) {
    const next = Math.min(history.grants + 1000, wanted);
    await until(() => history.grants >= next, { timeout: LONGEST_STALL, what: `grant number ${next}` });
  }
}
