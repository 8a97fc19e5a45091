import { type Hold, isWanted } from './hold.js';
import { type Entry, TICKET } from './locks.js';
import type { Master, View } from './master.js';
import type { Membership } from './membership.js';
import type { World } from './world.js';

/** Each step builds a script, anew for each time that it is sent, and is given its answer. */
export type Recovery = Generator<() => (master: Master) => unknown, void, any>;

export function* recover(
  world: World,
  process: { name: number; holds: readonly Hold[] },
  membership: Membership,
): Recovery {
  function* look(): Generator<any, View, any> {
    const view = yield () => membership.visit(false);
    membership.remember(view);
    return view;
  }
  const judges = world.obeys('Redis judges the recovery');
  // Nothing is granted to the process meanwhile, so no hold is added.
  const holds = [...process.holds];
  const first = yield* look();
  if (first.open && judges) return yield* verify(world, holds);

  const checks = !world.strict && world.obeys('a check comes before the retake');
  // One that has ended hears of a loss from its release.
  const checked = checks ? holds.filter((hold) => !hold.ended || isWanted(hold, world.now)) : [];
  if (checked.length > 0) {
    // The check that holders make without the protocol: it writes the expiry, and creates nothing.
    const present: boolean[] = yield () => {
      const scripts = checked.map((hold) => check(world, hold, leaseOfRetake(world, hold)));
      return (master) => scripts.map((script) => script(master));
    };
    checked.forEach((hold, at) => {
      if (present[at]) return;
      if (isWanted(hold, world.now) && !hold.told) world.count('holders told');
      hold.told = true;
    });
  }

  let pending = holds.map((hold) => ({ hold, stale: [] as number[] }));
  while (pending.length > 0) {
    const blockers: Entry[][] = yield () => {
      const scripts = pending.map(({ hold, stale }) => retake(world, hold, stale));
      return (master) => scripts.map((script) => script(master));
    };
    const { open, members } = yield* look();
    if (open && judges) {
      if (!world.strict) return yield* verify(world, holds);
      for (const hold of holds) hold.lost = true;
      return world.count('recoveries refused');
    }
    pending = pending.flatMap(({ hold }, index) => {
      const inTheWay = blockers[index]!;
      if (inTheWay.length === 0 && !world.strict && isWanted(hold, world.now)) hold.reserved = true;
      if (inTheWay.length > 0 && hold.outlivedLapse) hold.lost = true;
      if (inTheWay.length === 0 || !mayRemove(world, hold)) return [];
      if (inTheWay.every((entry) => entry.process === TICKET || members.includes(entry.process)))
        return [{ hold, stale: inTheWay.map(({ owner }) => owner) }];
      hold.lost = true;
      return [];
    });
  }
  for (const hold of holds.filter((hold) => isWanted(hold, world.now))) {
    world.count('holds recovered');
    if (hold.check) world.count('holds recovered before their check');
    if (hold.intrudedOn === first.born) world.count(hold.told ? 'intrusions told' : 'silent losses');
  }
}

/** Grants were open from the start, so a hold is worth what the master has of it. */
function* verify(world: World, holds: Hold[]): Recovery {
  if (holds.length === 0) return;
  const found: (Entry | undefined)[] = yield () => {
    const previous = holds.map(({ check }) => check?.from.claim.owner ?? 0);
    return ({ locks }) => holds.map(({ claim }, at) => locks.find(claim.owner) ?? locks.find(previous[at]!));
  };
  holds.forEach((hold, index) => {
    // A missing lock that was passed on is left to its check, which may take the key again.
    if (found[index] || !hold.check) hold.deadline = Math.min(hold.deadline, found[index]?.expires ?? 0);
  });
}

function check(world: World, hold: Hold, lease: number) {
  const previous = hold.check?.from.claim.owner;
  return ({ locks }: Master) => {
    if (previous && locks.find(previous)) world.count('owners renamed by a recovery');
    return locks.renew(hold.claim.owner, lease, previous);
  };
}

function mayRemove(world: World, hold: Hold) {
  return world.obeys('a hold that is ending removes nobody') ? isWanted(hold, world.now) : !hold.lost;
}

/** The thread may yet hear of a renewal on the old master. It renews nothing in a run without blocks. */
function leaseOfRetake(world: World, hold: Hold) {
  const covered = hold.renewed && !hold.inherited && !hold.ended && world.habits.block > 0;
  const reach = covered && world.obeys('a covered hold is retaken for a whole lease') ? hold.lease : 0;
  return Math.max(hold.deadline - world.now, reach);
}

function retake(world: World, hold: Hold, stale: number[]) {
  const skipped =
    hold.ended &&
    !isWanted(hold, world.now) &&
    !(world.strict && world.obeys('a hold that is ending is retaken'));
  if (hold.lost || world.now >= hold.deadline || skipped) return () => [];
  const lease = leaseOfRetake(world, hold);
  const claim =
    hold.downgradesFrom && !world.obeys('a downgrade under way is retaken as a read')
      ? { ...hold.claim, mode: hold.downgradesFrom }
      : hold.claim;
  const removes = !mayRemove(world, hold) ? [] : world.obeys('a removal names its hold') ? stale : 'anyone';
  return (master: Master) => master.locks.retake(claim, lease, removes);
}
