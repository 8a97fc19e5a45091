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
  /** It has ended, and its release, detach, hand-over or passing on has begun. */
  leaving?: boolean;
  /** The mode before a downgrade that Redis has not confirmed. */
  downgradesFrom?: Mode;
  /** The release or detach that is under way. It returns what to do on the reply. */
  exit?: (master: Master) => () => void;
  sendAt: number;
  /** It was missing, so its holder is told. The key is kept until the work ends, and the checker still counts it. */
  told?: boolean;
  /** Its process has lapsed since, so it displaces nobody. */
  outlivedLapse?: boolean;
  renewedByThread?: boolean;
  /** The thread has renewed it on a master where the main thread had not recovered. */
  renewedAstray?: boolean;
  /** How often grants have opened on a new master since its last answered renewal was sent. */
  doubts: number;
  /** The default's recovery has written it again. */
  reserved?: boolean;
  /** It began under the lock of another hold. Such a call has no `maxBlockTime`, so the thread leaves it alone. */
  inherited?: boolean;
  /** Set while Redis may still have the lock under the owner of `from`, which passed it on. */
  check?: { readonly from: Hold; sendAt: number; missing: boolean };
  /** For the checker only: the `born` of the master that granted it, and of one that let an outsider in beside it. */
  grantedOn: number;
  intrudedOn?: number;
}

/** Whether the process counts on the lock, as far as the hold itself can say. */
export function isWanted(hold: Hold, now: number) {
  return !hold.lost && now < hold.deadline && (!hold.ended || now < hold.keepUntil);
}
