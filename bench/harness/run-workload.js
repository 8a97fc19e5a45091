import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { JvmPool } from './jvm-pool.js';
import { ratiosByRound } from './ratios.js';
import { targetOf, Team } from './team.js';

// Short turns, so that the contenders of one round meet the machine at the same speed.
const DEFAULT_ROUNDS = 20;
const DEFAULT_SECONDS = 0.15;
// A stuck contender must not hang the run. No step of a working one comes near this.
const STEP_ALLOWANCE_MS = 300_000;
// Tells the rows of one run from those that were merged in from another.
const RUN = new Date().toISOString();

/**
 * Runs one workload and returns, for each entrant, every figure's samples or the error that stopped it.
 * A workload has either `prepare` and `turn`, to alternate with the others, or `alone`, to run in one go.
 */
export async function runWorkload(workload, entrants, { redis, jvms, node }, options) {
  await redis.admin.flushall();
  const own = await workload.startServers?.();
  const folder = mkdtempSync(join(tmpdir(), 'lock-bench-'));
  const removeFolder = () => rmSync(folder, { recursive: true, force: true });
  process.once('exit', removeFolder);

  const target = targetOf(own ?? redis);
  const stage = {
    redis: own ?? redis,
    admin: redis.admin,
    target,
    jvms: own ? new JvmPool(target) : jvms,
    node: node.binary,
    folder,
    rounds: options.rounds ?? workload.rounds ?? DEFAULT_ROUNDS,
    seconds: options.seconds ?? workload.seconds ?? DEFAULT_SECONDS,
    scaled: (count) => Math.ceil(count * options.scale),
    profile: options.profile,
  };
  const teams = entrants.map((entrant) => new Team(workload, entrant, stage));
  try {
    await (workload.alone ? oneAfterAnother : inTurns)(workload, teams, stage);
  } finally {
    await Promise.all(teams.map((team) => team.stop()));
    if (own) await stage.jvms.stop().then(() => own.stop());
    process.off('exit', removeFolder);
    removeFolder();
  }
  return Object.fromEntries(teams.map((team) => [team.entrant.name, outcomeOf(team, teams)]));
}

async function inTurns(workload, teams, stage) {
  for (const team of teams) await step(team, stage, () => workload.prepare(team, stage));
  for (let round = 0; round < stage.rounds; round++) {
    // Back and forth, so that neighbours in the list always run next to each other, and each goes first in turn.
    for (const team of round % 2 ? teams.toReversed() : teams) {
      if (round >= team.entrant.maxRounds) continue;
      await step(team, stage, async () => team.record(await workload.turn(team, stage)));
    }
  }
}

async function oneAfterAnother(workload, teams, stage) {
  for (const team of teams) {
    await step(team, stage, () => workload.alone(team, stage));
    await team.stop();
    await stage.admin.flushall();
  }
}

async function step(team, { rounds, seconds }, action) {
  if (team.error) return;
  const limitMs = STEP_ALLOWANCE_MS + rounds * Math.max(seconds, 10) * 1000;
  let timer;
  const timeUp = new Promise((_, reject) => {
    timer = setTimeout(() => reject(new Error(`no result within ${limitMs / 1000} s`)), limitMs);
  });
  try {
    await Promise.race([action(), timeUp]);
  } catch (error) {
    team.error = error.message;
    await team.stop();
  } finally {
    clearTimeout(timer);
  }
}

function outcomeOf({ workload, entrant, error, samples }, teams) {
  if (error) return { run: RUN, error };
  if (workload.alone) return { run: RUN, samples };
  // Taken now, as a later partial run may replace the baseline's rounds.
  const ratios = teams
    .filter((other) => !other.error && [workload.baseline, entrant.twinOf].includes(other.entrant.name))
    .map((other) => [other.entrant.name, ratiosByRound(samples, other.samples)]);
  return { run: RUN, samples, ratios: Object.fromEntries(ratios) };
}
