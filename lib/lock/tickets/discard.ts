import { timeUntil } from '../../watchdog/releaser.js';
import type { Claim } from '../../store/lock-store.js';
import type { TicketContext } from './context.js';

/**
 * Frees a key that was on its way from one owner to the next, whichever of them has it.
 * The first goes first: once it is gone, a transfer that arrives late finds nothing to give to the second.
 */
export function discard(
  { releaser, store, wheel }: TicketContext,
  from: Claim,
  to: string,
  keepUntil: number | undefined,
  giveUpAt: number,
): void {
  const releaseNext = (): void => releaser.release({ ...from, owner: to }, keepUntil, giveUpAt);
  releaser.release(from, keepUntil, giveUpAt, () => {
    const keep = timeUntil(keepUntil, wheel);
    if (keep === 0) return releaseNext();
    // Under `holdAtLeast` a release leaves the first owner there, so the remainder has to move on.
    releaser.expect(1);
    store.park(from, to, keep, () => {
      releaser.expect(-1);
      releaseNext();
    });
  });
}
