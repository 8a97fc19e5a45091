import { fakeable } from '../../../common/clock.js';
import { weightOf } from '../../../common/share.js';
import type { Claim, Turn } from '../../../store/lock-store.js';

const HEAVY_GRACE = 1500;

/** The processes that wait for a key, by the rules of `lua/includes/turns.lua`. */
export class MemoryRow {
  private readonly waiting = new Map<string, { patience: number; weight: number; permits: number }>();
  private invitedUntil: number | undefined;

  get empty(): boolean {
    return this.waiting.size === 0;
  }

  get invitationLeft(): number | undefined {
    return this.invitedUntil === undefined ? undefined : this.invitedUntil - fakeable.now();
  }

  takeTurn({ process, patience }: Turn, room: number, claim: Claim): boolean {
    const [weight, { permits }] = [weightOf(claim), claim];
    for (const [other, waiter] of this.waiting) if (waiter.permits < permits) this.leave(other);
    const [first] = this.waiting.keys();
    if (first === process) this.invitedUntil = undefined;
    else if (first && (this.invitationLeft ?? 1) <= 0) this.leave(first);
    const place = [...this.waiting.keys(), process].indexOf(process);
    const ahead = [...this.waiting.values()].slice(0, place);
    if (ahead.reduce((sum, other) => sum + other.weight, weight) <= room) {
      this.leave(process);
      return true;
    }
    if (room > 0 && ahead[0])
      this.invitedUntil ??= fakeable.now() + ahead[0].patience + (ahead[0].weight > room ? HEAVY_GRACE : 0);
    if (patience > 0) this.waiting.set(process, { patience, weight, permits });
    return false;
  }

  leave(process: string): void {
    const [first] = this.waiting.keys();
    if (first === process) this.invitedUntil = undefined;
    this.waiting.delete(process);
  }
}
