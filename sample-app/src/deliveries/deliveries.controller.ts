import { BadRequestException, Body, Controller, Post } from '@nestjs/common';
import { DeliveriesService, type DeliveryLine } from './deliveries.service.js';

@Controller('deliveries')
export class DeliveriesController {
  constructor(private readonly deliveries: DeliveriesService) {}

  /** Not decorated, yet a busy lock in the service below still answers 409. */
  @Post()
  async bookIn(@Body() lines: unknown) {
    if (!Array.isArray(lines) || !lines.every(isLine)) {
      throw new BadRequestException('Send a list of { sku, units }');
    }
    await this.deliveries.bookIn(lines);
    return { booked: lines.length };
  }
}

function isLine(line: DeliveryLine | null): boolean {
  return typeof line?.sku === 'string' && line.sku !== '' && Number.isInteger(line.units) && line.units > 0;
}
