import type { Log } from '../common/logger.js';
import type { StoreError } from './store-error.js';
import type { Connection } from './connection/connection.js';
import type { Reachability } from './reachability.js';

/** How far an exchange with Redis got. Each step shows that those before it work too. */
export const CONNECTED = 0;
export const ANSWERED = 1;
export const REPLICATED = 2;
type Step = typeof CONNECTED | typeof ANSWERED | typeof REPLICATED;

/** Logs the start and the end of an outage, once each, however many operations fail in between. */
export class OutageLog {
  private outage: { readonly step: Step; readonly slot: number | undefined } | undefined;

  constructor(
    private readonly log: Log,
    private readonly reach: Reachability,
  ) {}

  failed(step: Step, fault: StoreError, slot?: number): void {
    if (step === ANSWERED) this.reach.onTimedOut(slot!, fault);
    if (this.outage) return;
    this.outage = { step, slot };
    this.log.error(`Locks are unavailable: ${fault.message}`);
  }

  succeeded(step: Step, connection: Connection, slot = 0): void {
    this.reach.onAnswered(slot);
    const { outage } = this;
    if (!outage || step < outage.step) return;
    // In a Cluster, an answer from another node says nothing about the one that failed.
    if (connection.addressOf(slot) !== connection.addressOf(outage.slot ?? slot)) return;
    this.outage = undefined;
    this.log.log('Locks are available again');
  }
}
