import { Injectable } from '@nestjs/common';
import { LockService } from 'nestjs-distributed-lock';
import { Partners } from '../partners.js';
import { StockService } from '../stock/stock.service.js';

export interface DeliveryLine {
  sku: string;
  units: number;
}

@Injectable()
export class DeliveriesService {
  constructor(
    private readonly locks: LockService,
    private readonly partners: Partners,
    private readonly stock: StockService,
  ) {}

  /** The supplier allows one session at a time. There is no lease to guess: the watchdog renews the lock. */
  bookIn(lines: DeliveryLine[]): Promise<void> {
    return this.locks.withLock(
      'supplier',
      async ({ signal }) => {
        for (const { sku, units } of lines) {
          await this.partners.confirmWithSupplier(sku, signal);
          await this.stock.adjust(sku, units);
        }
      },
      { waitTime: '1m', maxHoldTime: '1h' },
    );
  }
}
