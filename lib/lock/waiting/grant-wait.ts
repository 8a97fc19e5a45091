import type { Terms } from '../../watchdog/hold.js';
import type { Releaser } from '../../watchdog/releaser.js';
import { StoreError } from '../../store/store-error.js';
import { deadlineOf } from '../../watchdog/lease.js';
import { type Caller, Wait } from './wait.js';

export interface Taker extends Caller {
  readonly options: Terms;
  readonly lease: number;
  readonly fencing: boolean;
}

/** A wait that asks the store for a grant, which may come when its lease or the wait is over. */
export abstract class GrantWait<C extends Taker> extends Wait<C> {
  protected abstract readonly context: { readonly releaser: Releaser };

  /** Gives back what the store may have in this owner's name. */
  protected abstract removeTraces(): void;

  protected get lease(): number {
    return Math.min(this.caller.lease, this.caller.options.maxHoldTime);
  }

  protected withdraw(): void {
    // A release could overtake an attempt that is under way.
    if (this.state === 'abandoned') this.context.releaser.expect(1);
    else this.removeTraces();
  }

  /** The store has answered. False if the wait was abandoned meanwhile, which this cleans up after. */
  protected acceptAnswer(): boolean {
    if (this.state !== 'abandoned') {
      this.state = 'waiting';
      return true;
    }
    this.state = 'ended';
    this.context.releaser.expect(-1);
    this.removeTraces();
    return false;
  }

  /** The error for a grant that can no longer be trusted. */
  protected tooLate(sentAt: number, lease: number): StoreError | undefined {
    if (this.wheel.now() < deadlineOf(sentAt, lease)) return undefined;
    return new StoreError(`the grant arrived only when its lease of ${lease} ms was over`, 'transient', true);
  }
}
