import type { Hold } from './hold.js';

/** Whether work that relies on the hold has to hear of a loss. This may run the hold's listeners. */
export function harmsWork(hold: Hold, working: boolean): boolean {
  if (hold.alive || !hold.loss) return false;
  // Time that runs out after the work has ended does it no harm. A removal may have come earlier.
  return working || hold.loss === 'removed';
}
