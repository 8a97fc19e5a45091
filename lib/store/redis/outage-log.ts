import type { Log } from '../../common/logger.js';
import type { StoreError } from '../lock-store.js';
import type { Connection } from './connection.js';

/** Logs the start and the end of an outage, once each, however many operations fail in between. */
export class OutageLog {
  private failingSlot: number | undefined;

  constructor(
    private readonly connection: Connection,
    private readonly log: Log,
  ) {}

  failed(fault: StoreError, slot: number): void {
    if (this.failingSlot !== undefined) return;
    this.failingSlot = slot;
    this.log.error(`Locks are unavailable: ${fault.message}`);
  }

  answered(slot: number): void {
    if (this.failingSlot === undefined) return;
    // In a Cluster, an answer from another node says nothing about the one that failed.
    if (this.connection.addressOf(slot) !== this.connection.addressOf(this.failingSlot)) return;
    this.failingSlot = undefined;
    this.log.log('Locks are available again');
  }
}
