import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import type { Order } from './database.js';

/** Stands in for other companies' APIs. Like `fetch`, each call takes time and can be aborted. */
@Injectable()
export class Partners {
  async charge(order: Order, signal?: AbortSignal): Promise<void> {
    await sleep(20, order, { signal });
  }

  async bookCourier(order: Order, signal: AbortSignal): Promise<void> {
    await sleep(10, order, { signal });
  }

  async confirmWithSupplier(sku: string, signal: AbortSignal): Promise<void> {
    await sleep(250, sku, { signal });
  }
}
