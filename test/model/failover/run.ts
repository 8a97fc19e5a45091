import { type Claim, conflicts } from './locks.js';
import { Network } from './network.js';
import { Process } from './process.js';
import { Shard } from './shard.js';
import { GRACE, LEASE, type Setup, World } from './world.js';

const TICKS = 15 * LEASE;

/** Runs one seed, and says when two conflicting holders first trusted their holds, if they ever did. */
export function run(seed: number, setup: Setup = {}) {
  const world = new World(seed, setup);
  const shard = new Shard(world);
  const network = new Network(world);
  const tickets: Claim[] = [];
  const start = () => new Process(world, shard, network, tickets);
  const processes = Array.from({ length: world.habits.processes }, start);

  for (; world.now < TICKS; world.now++) {
    // The first use of a server is a pause, in which there is nothing to break.
    if (world.now > GRACE) shard.step();
    if ((world.now + 1) % world.habits.newcomerEvery === 0) processes.push(start());
    processes.forEach((process, index) => {
      if (world.dice.chance(world.habits.crash)) {
        process.main.stillUntil = process.thread.stillUntil = Infinity;
        processes[index] = start();
      } else disturb(world, process);
      processes[index]!.step();
    });
    network.step();
    const overlap = findOverlap(processes);
    if (overlap) return { seed, tick: world.now, overlap };
  }
  return undefined;
}

function disturb({ dice, habits, now }: World, { main, thread }: Process) {
  const later = () => now + dice.below(1.5 * LEASE);
  if (dice.chance(habits.cut)) main.cutUntil = thread.cutUntil = later();
  if (!main.running) return;
  if (dice.chance(habits.pause)) main.stillUntil = thread.stillUntil = later();
  else if (dice.chance(habits.block)) main.stillUntil = now + dice.below(dice.pick([5, 2 * LEASE]));
}

function findOverlap(processes: Process[]) {
  const seen: Claim[] = [];
  for (const process of processes) {
    for (const { claim } of process.trusted()) {
      const others = seen.filter(({ key }) => key === claim.key);
      if (conflicts(claim, others)) return [...others, claim];
      seen.push(claim);
    }
  }
  return undefined;
}
