import { Controller, Get, Injectable, Module, Param } from '@nestjs/common';
import { currentLock, DistributedLock, DistributedLockModule, LockService } from 'nestjs-distributed-lock';

@Injectable()
export class Wallets {
  private cents = 0;

  constructor(private readonly locks: LockService) {}

  /** Loses updates unless it is locked. */
  @DistributedLock('wallet:#{0}')
  async credit(_id: string): Promise<number> {
    const before = this.cents;
    await new Promise((resolve) => setTimeout(resolve, 5));
    return (this.cents = before + 1);
  }

  /** Blocks the event loop for longer than its lease. */
  @DistributedLock('audit', { watchdogTimeout: 900, maxBlockTime: '1m' })
  async audit(): Promise<boolean> {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1000);
    return currentLock().held;
  }

  @DistributedLock((id: string) => `wallet:${id}`)
  async depth(_id: string): Promise<number | undefined> {
    return (await this.locks.inspect(currentLock().key))?.holders[0].count;
  }
}

@Controller('wallets')
export class WalletsController {
  constructor(private readonly wallets: Wallets) {}

  @Get(':id')
  @DistributedLock('wallet:#{params.id}', { waitTime: 0 })
  async show(@Param('id') id: string) {
    return { depth: await this.wallets.depth(id) };
  }

  @Get(':id/undecorated')
  async undecorated(@Param('id') id: string) {
    return this.statement(id);
  }

  @DistributedLock('wallet:#{0}', { waitTime: 0 })
  private async statement(id: string) {
    return { id };
  }
}

@Module({
  imports: [DistributedLockModule.forRoot({ redis: process.env.REDIS_URL! })],
  controllers: [WalletsController],
  providers: [Wallets],
})
export class AppModule {}
