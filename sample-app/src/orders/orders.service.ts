import { randomUUID } from 'node:crypto';
import { Injectable, UnprocessableEntityException } from '@nestjs/common';
import { Database, type Order } from '../database.js';
import { Partners } from '../partners.js';
import { StockService } from '../stock/stock.service.js';

@Injectable()
export class OrdersService {
  constructor(
    private readonly database: Database,
    private readonly partners: Partners,
    private readonly stock: StockService,
  ) {}

  /** The caller holds the product's lock. Otherwise two buyers could both see the last unit, and both pay. */
  async place(sku: string, quantity: number, signal?: AbortSignal): Promise<Order> {
    if ((await this.stock.unitsOf(sku)) < quantity) throw new UnprocessableEntityException('Sold out');
    const order = { id: randomUUID(), sku, quantity };
    await this.partners.charge(order, signal);
    await this.stock.adjust(sku, -quantity);
    await this.database.addOrder(order);
    return order;
  }
}
