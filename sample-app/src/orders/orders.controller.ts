import { BadRequestException, Body, Controller, Param, ParseIntPipe, Post } from '@nestjs/common';
import { currentLock, DistributedLock } from 'nestjs-distributed-lock';
import { OrdersService } from './orders.service.js';

@Controller('products/:sku/orders')
export class OrdersController {
  constructor(private readonly orders: OrdersService) {}

  /** One order per product at a time, across all replicas. Whoever waits for 10 s in vain gets a 409. */
  @Post()
  @DistributedLock('product:#{params.sku}', { waitTime: '10s' })
  async place(@Param('sku') sku: string, @Body('quantity', ParseIntPipe) quantity: number) {
    if (quantity < 1) throw new BadRequestException('quantity must be at least 1');
    return this.orders.place(sku, quantity, currentLock().signal);
  }
}
