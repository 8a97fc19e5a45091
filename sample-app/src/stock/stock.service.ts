import { Injectable } from '@nestjs/common';
import { currentLock, DistributedLock } from 'nestjs-distributed-lock';
import { Database } from '../database.js';

@Injectable()
export class StockService {
  constructor(private readonly database: Database) {}

  unitsOf(sku: string): Promise<number> {
    return this.database.stockOf(sku);
  }

  /** Safe from anywhere: a delivery takes the lock here, and an order, which holds it already, re-enters. */
  @DistributedLock('product:#{0}')
  async adjust(sku: string, change: number): Promise<void> {
    const units = await this.database.stockOf(sku);
    currentLock().assertHeld();
    await this.database.setStock(sku, units + change);
  }
}
