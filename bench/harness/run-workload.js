import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startCluster } from '../../tooling/redis/index.js';
import { JvmPool } from './jvm-pool.js';
import { Team } from './team.js';

const DEFAULT_ROUNDS = 5;
const DEFAULT_SECONDS = 1;
// A stuck contender must not hang the run. No step of a working one comes near this.
const STEP_ALLOWANCE_MS = 300_000;

/**
 * Runs one workload and returns, for each entrant, every figure's samples or the error that stopped it.
 * A workload has either `prepare` and `turn`, to alternate with the others, or `alone`, to run in one go.
 */
export async function runWorkload(workload, entrants, { redis, jvms }, options) {
  await redis.admin.flushall();
  const cluster = workload.onCluster ? await startCluster() : undefined;
  const folder = mkdtempSync(join(tmpdir(), 'lock-bench-'));
  const removeFolder = () => rmSync(folder, { recursive: true, force: true });
  process.once('exit', removeFolder);

  const target = cluster ? { seeds: cluster.seeds } : { url: redis.url };
  const stage = {
    admin: redis.admin,
    target,
    jvms: cluster ? new JvmPool(target) : jvms,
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
    if (cluster) await stage.jvms.stop().then(cluster.stop);
    process.off('exit', removeFolder);
    removeFolder();
  }
  return Object.fromEntries(teams.map((team) => [team.entrant.name, outcomeOf(team)]));
}

async function inTurns(workload, teams, stage) {
  for (const team of teams) await step(team, stage, () => workload.prepare(team, stage));
  for (let round = 0; round < stage.rounds; round++) {
    // The order rotates, so that nobody always runs in the wake of the same rival.
    for (let place = 0; place < teams.length; place++) {
      const team = teams[(place + round) % teams.length];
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

function outcomeOf({ error, samples }) {
  const date = new Date().toISOString().slice(0, 10);
  return error ? { date, error } : { date, samples };
}
