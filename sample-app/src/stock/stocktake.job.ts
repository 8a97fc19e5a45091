import { Injectable } from '@nestjs/common';
import { Cron } from '@nestjs/schedule';
import { DistributedLock } from 'nestjs-distributed-lock';
import { config } from '../config.js';
import { Database } from '../database.js';

@Injectable()
export class StocktakeJob {
  constructor(private readonly database: Database) {}

  /** Every replica's timer fires; one runs the job and the others skip it. */
  @Cron('*/2 * * * * *')
  @DistributedLock('stocktake')
  async countStock(): Promise<void> {
    const units = (await this.database.allStock()).reduce((sum, each) => sum + each, 0);
    await this.database.addStocktake({ at: Date.now(), units, replica: config.replica });
  }
}
