import type { Hold } from './hold.js';
import { type Claim, conflicts } from './locks.js';
import { Network } from './network.js';
import { Process } from './process.js';
import { Shard } from './shard.js';
import { GRACE, LEASE, type Setup, World } from './world.js';

const TICKS = 15 * LEASE;
const MOST_PROCESSES = 6;
const OUTSIDER = -1;

/** Runs one seed, and gives the first overlap outside the named corners. One inside them is counted and ended, and the run goes on. */
export function run(seed: number, setup: Setup = {}) {
  const world = new World(seed, setup);
  const { dice, churn, habits } = world;
  const shard = new Shard(world);
  const network = new Network(world);
  const tickets: Claim[] = [];
  const start = () => (world.count('processes'), new Process(world, shard, network, tickets));
  let processes = Array.from({ length: habits.processes }, start);

  for (; world.now < TICKS; world.now++) {
    // A strict first use is a long pause, in which there is nothing to break.
    if (!world.strict || world.now > GRACE) shard.step();
    const comes =
      (churn.chance(habits.starts) && processes.length < MOST_PROCESSES) || processes.length === 0;
    if (comes || (world.now + 1) % habits.newcomerEvery === 0) processes.push(start());
    processes.forEach((process, index) => {
      if (dice.chance(habits.crash)) {
        process.exit();
        processes[index] = start();
      } else if (churn.chance(habits.exits)) process.exit();
      else if (churn.chance(habits.leaves)) process.leave();
      else disturb(world, process);
      processes[index]!.step();
    });
    processes = processes.filter(({ gone }) => !gone);
    network.step();
    if (habits.outsider > 0 && world.now >= shard.upAt && dice.chance(habits.outsider))
      intrude(world, shard, processes);

    for (let overlap; (overlap = findOverlap(processes));) {
      const excuses = overlap.map(
        ({ hold, process }) => !world.strict && world.oracle.excuse(hold, !process.membership.live),
      );
      const at = excuses.findIndex(Boolean);
      if (at < 0)
        return {
          seed,
          tick: world.now,
          overlap: overlap.map(({ hold }) => ({ ...hold.claim, on: hold.grantedOn })),
        };
      world.count(`corner ${excuses[at]}`);
      overlap[at]!.hold.lost = true;
    }
  }
  return undefined;
}

function disturb({ dice, churn, habits, now }: World, { main, thread }: Process) {
  const later = () => now + dice.below(1.5 * LEASE);
  if (dice.chance(habits.cut)) main.cutUntil = thread.cutUntil = later();
  if (!main.running) return;
  if (churn.chance(habits.freeze)) main.stillUntil = thread.stillUntil = now + dice.below(4 * LEASE);
  else if (dice.chance(habits.pause)) main.stillUntil = thread.stillUntil = later();
  else if (dice.chance(habits.block)) main.stillUntil = now + dice.below(dice.pick([5, 2 * LEASE]));
}

/** A client that takes no part holds a key for a tick. */
function intrude(world: World, { master }: Shard, processes: Process[]) {
  const key = world.dice.below(world.habits.keys);
  if (!master.locks.acquire({ key, mode: 'write', owner: world.newName(), process: OUTSIDER }, 1)) return;
  for (const process of processes)
    for (const hold of process.trusted()) if (hold.claim.key === key) hold.intrudedOn = master.born;
}

function findOverlap(processes: Process[]) {
  const seen: { hold: Hold; process: Process }[] = [];
  for (const process of processes) {
    for (const hold of process.trusted()) {
      const others = seen.filter((other) => other.hold.claim.key === hold.claim.key);
      if (
        conflicts(
          hold.claim,
          others.map((other) => other.hold.claim),
        )
      )
        return [...others, { hold, process }];
      seen.push({ hold, process });
    }
  }
  return undefined;
}
