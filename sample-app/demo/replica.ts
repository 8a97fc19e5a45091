// The shop as the demo runs it: with a route that forgets the lock, and a database that can be slowed down.
import { setTimeout as sleep } from 'node:timers/promises';
import { ConsoleLogger, Controller, Param, Post } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { LockService } from 'nestjs-distributed-lock';
import { AppModule } from '../src/app.module.js';
import { Database, type Order } from '../src/database.js';
import { OrdersService } from '../src/orders/orders.service.js';
import { Trouble } from './trouble.js';

@Controller('unlocked/products/:sku/orders')
class UnlockedOrdersController {
  constructor(private readonly orders: OrdersService) {}

  @Post()
  place(@Param('sku') sku: string) {
    return this.orders.place(sku, 1);
  }
}

/** For products named `slow-…` and `busy-…`, so that each step of their orders can be watched from outside. */
async function dawdle(sku: string): Promise<void> {
  if (sku.startsWith('slow-')) await sleep(400);
  if (sku.startsWith('busy-')) await sleep(1000);
}

class SlowDatabase extends Database {
  override async stockOf(sku: string): Promise<number> {
    await dawdle(sku);
    return super.stockOf(sku);
  }

  override async addOrder(order: Order): Promise<void> {
    await dawdle(order.sku);
    return super.addOrder(order);
  }
}

// Leaves with the demo, even if that is killed.
process.on('disconnect', () => process.exit(1));

const shop = await Test.createTestingModule({ imports: [AppModule], controllers: [UnlockedOrdersController] })
  .overrideProvider(Database)
  .useClass(SlowDatabase)
  .compile();
const app = shop.createNestApplication({ logger: ['warn', 'error'] }).enableShutdownHooks();
const locks = app.get(LockService);
locks.events$.subscribe((event) => event.type === 'skipped' && process.send?.({ skippedAt: Date.now() }));
process.on('message', (warehouses: [string, string]) => {
  // A testing module's logger drops warnings, such as those of a deadlock and a release.
  app.useLogger(
    new ConsoleLogger({ logLevels: ['warn', 'error'], prefix: `Replica ${process.env.REPLICA}` }),
  );
  new Trouble(locks).start(...warehouses);
});
await app.listen(0, '127.0.0.1');
process.send?.({ url: await app.getUrl(), clientId: locks.clientId });
