import { randomBytes } from 'node:crypto';
import { ChurnMap } from '../../common/churn-map.js';
import { RULES } from '../../common/mode.js';
import type { Scheduler } from '../../common/timer.js';
import type { Hold } from '../../watchdog/hold.js';
import type { Holds, Successors } from '../../watchdog/holds.js';
import type { Releaser } from '../../watchdog/releaser.js';
import type { ReleaseAnswer } from '../../store/answers.js';
import type { Claim, Reply } from '../../store/lock-store.js';
import { Line, type LineContext } from './line.js';
import { Places } from './places.js';
import { RecentKeys } from './recent-keys.js';

/** The lines of this process. A line exists only while somebody stands in it. */
export class Lines implements LineContext, Successors {
  readonly process = randomBytes(6).toString('hex');
  /** Those of the default mode are named by their key alone, which is cheaper. */
  private readonly plain = new ChurnMap<string, Line>();
  private readonly others = new ChurnMap<string, Line>();
  private readonly places = new Map<string, Places>();
  /** A caller in a loop has no line between its calls. */
  private readonly released = new RecentKeys();

  constructor(
    readonly store: LineContext['store'],
    readonly wheel: Scheduler,
    readonly holds: Holds,
    readonly releaser: Releaser,
    readonly settings: { readonly storeTimeout: number },
  ) {}

  find(claim: Claim): Line | undefined {
    return this.mapOf(claim).get(nameOf(claim));
  }

  for(claim: Claim): Line {
    let line = this.find(claim);
    if (line) return line;
    this.mapOf(claim).set(nameOf(claim), (line = new Line(this, claim)));
    if (RULES[claim.mode].queued !== 'each') return line;
    if (!this.places.has(claim.key))
      this.places.set(claim.key, new Places(claim.key, this.store, this.wheel));
    this.places.get(claim.key)!.add(claim.owner, line);
    return line;
  }

  onEmpty(claim: Claim): void {
    this.mapOf(claim).delete(nameOf(claim));
    const places = RULES[claim.mode].queued === 'each' ? this.places.get(claim.key) : undefined;
    places?.remove(claim.owner);
    if (places?.empty) this.places.delete(claim.key);
  }

  mayBeContended({ key, mode }: Claim): boolean {
    const { takesTurns } = RULES[mode];
    return takesTurns === 'if-contended' ? this.released.has(key) : takesTurns === 'always';
  }

  release(hold: Hold, keep: number, reply: Reply<ReleaseAnswer>): void {
    const { claim } = hold;
    const { handsOver, takesTurns } = RULES[claim.mode];
    if (takesTurns === 'if-contended') this.released.add(claim.key);
    const line = handsOver ? this.find(claim) : undefined;
    if (line) line.release(hold, keep, reply);
    else this.store.release(claim, keep, reply);
  }

  onFreed(claim: Claim): void {
    const plain = this.plain.get(claim.key);
    const own = RULES[claim.mode].handsOver ? this.find(claim) : plain;
    plain?.onFreed();
    if (own !== plain && !own?.racesRivals) own?.onFreed();
  }

  private mapOf({ mode }: Claim): ChurnMap<string, Line> {
    return mode === 'exclusive' ? this.plain : this.others;
  }
}

function nameOf({ key, owner, mode, permits }: Claim): string {
  // A waiter with a place of its own in the store's queue has a line to itself.
  return mode === 'exclusive' ? key : `${mode} ${RULES[mode].queued === 'each' ? owner : permits} ${key}`;
}
