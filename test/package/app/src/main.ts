// Uses the lock as an application would, prints what it saw, and must then end by itself.
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { LockBusyError, LockService } from 'nestjs-distributed-lock';
import { LockDashboardModule } from 'nestjs-distributed-lock/dashboard';
import { AppModule, Wallets } from './app.module.js';
import { Leader, LeaderModule } from './leader.module.js';
import { OperatorGuard, visitDashboard } from './dashboard.js';

@Module({
  imports: [
    AppModule,
    LeaderModule,
    LockDashboardModule.forRoot({ guards: [OperatorGuard], allowRelease: true }),
    LockDashboardModule.forRoot({ path: 'read-only', guards: [] }),
  ],
})
class RootModule {}

async function main() {
  const app = await NestFactory.create(RootModule, new ExpressAdapter(), { logger: ['error', 'warn'] });
  await app.listen(0, '127.0.0.1');
  const url = await app.getUrl();
  const get = (path: string) => fetch(url + path, { headers: { connection: 'close' } });
  const locks = app.get(LockService);

  const balances = await Promise.all([1, 2, 3].map(() => app.get(Wallets).credit('a')));
  const reentry = await (await get('/wallets/b')).json();

  const lock = await locks.acquire('wallet:c');
  const busyRoute = (await get('/wallets/c')).status;
  const busyBelowRoute = (await get('/wallets/c/undecorated')).status;
  const busyError = await locks.acquire('wallet:c', { waitTime: 0 }).catch((error: unknown) => error);
  await lock.release();
  const afterRelease = await locks.inspect('wallet:c');

  const dashboard = await visitDashboard(url, locks);

  const { leads, steps: leader } = app.get(Leader);
  await leads;

  const audit = app.get(Wallets).audit();
  const afterBlock = await audit.catch(({ code, message }) => `${code} ${message}`);

  await app.close();
  const isBusyError = busyError instanceof LockBusyError;
  console.log(
    JSON.stringify({
      balances,
      reentry,
      busyRoute,
      busyBelowRoute,
      isBusyError,
      afterRelease,
      dashboard,
      leader,
      afterBlock,
    }),
  );
}

void main();
