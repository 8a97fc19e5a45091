import { Injectable, Logger, type OnApplicationShutdown } from '@nestjs/common';
import { Redis } from 'ioredis';
import { config } from './config.js';

export interface Order {
  id: string;
  sku: string;
  quantity: number;
  shippedBy?: string;
}

export interface Stocktake {
  at: number;
  units: number;
  replica: string;
}

/** Plain reads and writes, as with any database. It is Redis only so that the shop needs one server. */
@Injectable()
export class Database implements OnApplicationShutdown {
  private readonly log = new Logger(Database.name);
  private readonly redis = new Redis(config.redisUrl, { keyPrefix: 'shop:' }).on('error', (error) =>
    this.log.error(error.message),
  );

  async stockOf(sku: string): Promise<number> {
    return Number(await this.redis.hget('stock', sku));
  }

  async setStock(sku: string, units: number): Promise<void> {
    await this.redis.hset('stock', sku, units);
  }

  async allStock(): Promise<number[]> {
    return (await this.redis.hvals('stock')).map(Number);
  }

  async addOrder(order: Order): Promise<void> {
    await this.redis.rpush('unshipped', JSON.stringify(order));
  }

  async oldestUnshipped(): Promise<Order | undefined> {
    const row = await this.redis.lindex('unshipped', 0);
    return row === null ? undefined : JSON.parse(row);
  }

  async markShipped(order: Order, shippedBy: string): Promise<void> {
    const shipped = JSON.stringify({ ...order, shippedBy });
    await this.redis
      .multi()
      .lrem('unshipped', 1, JSON.stringify(order))
      .hset('shipped', order.id, shipped)
      .exec();
  }

  /** Keeps the newest hundred. */
  async addStocktake(stocktake: Stocktake): Promise<void> {
    await this.redis
      .multi()
      .rpush('stocktakes', JSON.stringify(stocktake))
      .ltrim('stocktakes', -100, -1)
      .exec();
  }

  onApplicationShutdown(): void {
    this.redis.disconnect();
  }
}
