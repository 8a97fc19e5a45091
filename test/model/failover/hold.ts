import type { Claim } from './locks.js';
import type { Master } from './master.js';
import type { Mode } from './world.js';

/** A lock as its process sees it. */
export interface Hold {
  claim: Claim;
  readonly lease: number;
  readonly renewed: boolean;
  readonly workEnds: number;
  /** The end of `holdAtLeast`. */
  readonly keepUntil: number;
  deadline: number;
  lost: boolean;
  ended: boolean;
  /** The mode before a downgrade that Redis has not confirmed. */
  downgradesFrom?: Mode;
  /** The release or detach that is under way. It returns what to do on the reply. */
  exit?: (master: Master) => () => void;
  sendAt: number;
}

/** Whether the process counts on the lock, as far as the hold itself can say. */
export function isWanted(hold: Hold, now: number) {
  return !hold.lost && now < hold.deadline && (!hold.ended || now < hold.keepUntil);
}
