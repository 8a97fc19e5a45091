import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { Lock, WhileLeader } from 'nestjs-distributed-lock';
import { config } from '../config.js';
import { Database } from '../database.js';
import { Partners } from '../partners.js';

@Injectable()
export class ShippingWorker {
  constructor(
    private readonly database: Database,
    private readonly partners: Partners,
  ) {}

  /** Runs on one replica, so orders leave oldest first. The signal aborts on shutdown, or if the lock is lost. */
  @WhileLeader('shipping')
  async shipOrders({ signal }: Lock): Promise<void> {
    while (!signal.aborted) {
      const order = await this.database.oldestUnshipped();
      if (order) {
        // A crash between these two lines repeats the booking, so the courier must recognise the order's id.
        await this.partners.bookCourier(order, signal);
        await this.database.markShipped(order, config.replica);
      } else {
        await sleep(200, undefined, { signal });
      }
    }
  }
}
