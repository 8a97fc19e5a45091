import { Controller, Get, Param } from '@nestjs/common';
import { StockService } from './stock.service.js';

@Controller('products/:sku')
export class StockController {
  constructor(private readonly stock: StockService) {}

  @Get()
  async show(@Param('sku') sku: string) {
    return { sku, units: await this.stock.unitsOf(sku) };
  }
}
