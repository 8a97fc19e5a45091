import { Module } from '@nestjs/common';
import { ScheduleModule } from '@nestjs/schedule';
import { DistributedLockModule } from 'nestjs-distributed-lock';
import { LockDashboardModule } from 'nestjs-distributed-lock/dashboard';
import { config } from './config.js';
import { Database } from './database.js';
import { DeliveriesController } from './deliveries/deliveries.controller.js';
import { DeliveriesService } from './deliveries/deliveries.service.js';
import { OperatorGuard } from './operator.guard.js';
import { OrdersController } from './orders/orders.controller.js';
import { OrdersService } from './orders/orders.service.js';
import { ShippingWorker } from './orders/shipping.worker.js';
import { Partners } from './partners.js';
import { StockController } from './stock/stock.controller.js';
import { StockService } from './stock/stock.service.js';
import { StocktakeJob } from './stock/stocktake.job.js';

@Module({
  imports: [
    DistributedLockModule.forRoot({
      redis: config.redisUrl,
      watchdogTimeout: config.watchdogTimeout,
      instanceName: `shop-${config.replica}`,
    }),
    LockDashboardModule.forRoot({ path: 'locks', guards: [OperatorGuard], allowRelease: true }),
    ScheduleModule.forRoot(),
  ],
  controllers: [DeliveriesController, OrdersController, StockController],
  providers: [
    Database,
    Partners,
    DeliveriesService,
    OrdersService,
    ShippingWorker,
    StockService,
    StocktakeJob,
  ],
  exports: [OrdersService],
})
export class AppModule {}
