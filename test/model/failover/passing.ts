import { type Hold, isWanted } from './hold.js';
import type { Info, Master } from './master.js';
import type { Membership } from './membership.js';
import type { Link } from './network.js';
import { FORGET, FRESH, RESEND_AFTER, type World } from './world.js';

/** The owner of a hold that passed its lock on. A stale replica may still have it. */
interface PreviousOwner {
  readonly owner: number;
  readonly forgetAt: number;
  /** The last master that is known to lack it. */
  goneFrom?: Info;
  sendAt: number;
}

/** Passing a lock on inside one process: when it may, and the check that runs beside the next holder's work. */
export class Passing {
  private previousOwners: PreviousOwner[] = [];

  constructor(
    private readonly world: World,
    private readonly membership: Membership,
    private readonly main: Link,
  ) {}

  /** `canStartUnder` in the library. */
  allows(from: Hold) {
    const { world, membership } = this;
    // Where there are readers, a write stands for that of a read/write lock, which is never passed on.
    if (world.habits.modes.includes('read') || !from.renewed || from.keepUntil > 0) return false;
    if (from.told || from.reserved || from.outlivedLapse) return false;
    if (from.doubts > 0 && world.obeys('a hold in doubt is not passed on')) return false;
    if (from.renewedByThread && world.obeys('a hold that the thread has renewed is not passed on'))
      return false;
    if (world.now - (from.deadline - from.lease) >= FRESH) return false;
    return membership.mayGrant || !world.obeys('passing on waits like a grant');
  }

  /** `next` has begun under what Redis has for `from`. */
  takeOver(next: Hold, from: Hold) {
    const { world } = this;
    next.inherited = true;
    next.check = { from, sendAt: world.now, missing: false };
    next.intrudedOn = from.intrudedOn;
    if (world.obeys('a lock that is passed on keeps its deadline')) next.deadline = from.deadline;
    world.count('locks passed on');
    if (this.membership.hasMoved) world.count('locks passed on after a change of master');
  }

  /** Sends the check of a hold that was passed on, until one is answered. */
  check(hold: Hold) {
    const { world, membership } = this;
    const { check, claim } = hold;
    if (!check || world.now < check.sendAt || !membership.recovered) return;
    check.sendAt = world.now + RESEND_AFTER;
    if (check.missing) return this.takeIfFree(hold);
    const script = ({ locks, born }: Master) => ({
      present: locks.renew(claim.owner, 0, check.from.claim.owner),
      born,
    });
    membership.ask(this.main, script, ({ present, born }) => this.onChecked(hold, present, born));
  }

  /** The answer to the check, or to a renewal that came first. `born` is that of the master that gave it. */
  onChecked(hold: Hold, present: boolean, born: number) {
    const { world } = this;
    const { check } = hold;
    if (!check || check.missing) return;
    const { from } = check;
    const heard = hold.told && world.obeys('the previous holder hears what the recovery found');
    if (from.intrudedOn === born) world.count(!present || heard ? 'previous holders told' : 'silent losses');
    if (born !== hold.grantedOn) world.count('checks answered by another master');
    from.deadline = 0;
    const { owner } = from.claim;
    const goneFrom = this.membership.info;
    this.previousOwners.push({ owner, forgetAt: world.now + FORGET, goneFrom, sendAt: world.now });
    if (present) return void (hold.check = undefined);
    world.count('checks that found no lock');
    hold.told = check.missing = true;
    check.sendAt = world.now;
  }

  /** Releases the previous owners on each new master. */
  step() {
    const { world, membership } = this;
    const { info } = membership;
    this.previousOwners = this.previousOwners.filter(({ forgetAt }) => world.now < forgetAt);
    for (const previous of this.previousOwners) {
      if (previous.goneFrom === info || world.now < previous.sendAt || !membership.recovered) continue;
      previous.sendAt = world.now + RESEND_AFTER;
      const script = ({ locks }: Master) => {
        if (locks.find(previous.owner)) world.count('previous owners released');
        locks.release(previous.owner, 0);
      };
      membership.ask(this.main, script, () => (previous.goneFrom = info));
    }
  }

  /** Its work has begun, and may ignore the signal. */
  private takeIfFree(hold: Hold) {
    const { world, membership } = this;
    const then = (granted: boolean) => {
      if (!hold.check) return;
      hold.check = undefined;
      hold.lost ||= !granted && !hold.ended;
      if (granted) world.count('missing locks taken again');
    };
    if (!isWanted(hold, world.now) || !membership.mayGrant) return then(false);
    const left = hold.deadline - world.now;
    membership.ask(this.main, ({ locks }) => locks.acquire(hold.claim, left), then);
  }
}
