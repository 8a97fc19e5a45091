import { Injectable } from '@nestjs/common';
import { Cron } from '@nestjs/schedule';
import { DistributedLock } from 'nestjs-distributed-lock';
import { config } from '../config.js';
import { Database } from '../database.js';

@Injectable()
export class StocktakeJob {
  constructor(private readonly database: Database) {}

  /**
   * Every replica's timer fires; one runs the job and the others skip it. The job is over in milliseconds, so
   * `holdAtLeast` keeps out a replica whose clock is behind. Set it above the clocks' spread and below the period.
   */
  @Cron('*/2 * * * * *')
  @DistributedLock('stocktake', { onBusy: 'skip', holdAtLeast: '1s' })
  async countStock(): Promise<void> {
    const units = (await this.database.allStock()).reduce((sum, each) => sum + each, 0);
    await this.database.addStocktake({ at: Date.now(), units, replica: config.replica });
  }
}
