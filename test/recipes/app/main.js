// One replica. It does what the test's messages ask, and ends when the test lets go of it.
import 'reflect-metadata';
import { readSync, writeSync } from 'node:fs';
import { ClsPluginTransactional } from '@nestjs-cls/transactional';
import { TransactionalAdapterTypeOrm } from '@nestjs-cls/transactional-adapter-typeorm';
import { BullModule } from '@nestjs/bullmq';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { TypeOrmModule } from '@nestjs/typeorm';
import { ClsModule } from 'nestjs-cls';
import { DataSource } from 'typeorm';
import { LockService } from '../../../dist/esm/index.js';
import { ExportsController, ExportWorker } from '../dist/exports.js';
import * as fenced from '../dist/fenced.js';
import { locking } from '../dist/locking.js';
import { Prices } from '../dist/prices.js';
import { RecordsController } from '../dist/records.js';
import { Renderer } from '../dist/renderer.js';
import * as scoped from '../dist/scoped.js';
import * as transactional from '../dist/transactional.js';
import { Transfers } from '../dist/transfers.js';
import { Wallets } from '../dist/wallets.js';
import * as unscoped from '../dist/unscoped.js';
import { WebhooksController } from '../dist/webhooks.js';
import { SyncWorker } from '../dist/worker.js';
import { atOnce, serveCommands } from './commands.js';
import { Billing, events } from './events.js';
import { PrismaService, Redis, slowWork } from './services.js';

const redis = new URL(process.env.REDIS_URL);
const adapter = new TransactionalAdapterTypeOrm({ dataSourceToken: DataSource });

class AppModule {}
Module({
  imports: [
    TypeOrmModule.forRoot({ type: 'postgres', url: process.env.DATABASE_URL }),
    ClsModule.forRoot({ plugins: [new ClsPluginTransactional({ imports: [TypeOrmModule], adapter })] }),
    BullModule.forRoot({ connection: { host: redis.hostname, port: Number(redis.port) } }),
    BullModule.registerQueue({ name: 'sync' }, { name: 'export' }),
    locking,
    ...events.imports,
  ],
  controllers: [ExportsController, RecordsController, WebhooksController],
  providers: [
    Wallets,
    Transfers,
    PrismaService,
    Prices,
    { provide: Redis, useFactory: () => new Redis(redis.href) },
    Renderer,
    ExportWorker,
    SyncWorker,
    ...events.providers,
    ...[transactional, scoped, unscoped].flatMap(Object.values),
  ],
})(AppModule);

const warnings = [];
const logger = { log() {}, warn: (line) => warnings.push(line), error: console.error };
const app = await NestFactory.create(AppModule, { logger });
await app.listen(0, '127.0.0.1');
const [db, locks] = [app.get(DataSource), app.get(LockService)];

let busy = 0;
locks.events$.subscribe(({ type }) => type === 'busy' && busy++);

/** The process stands still between the fenced read and the write, until the test lets it go on. */
function stall(cents) {
  writeSync(1, 'stalled');
  readSync(0, Buffer.alloc(1));
  return cents + 1000;
}

/** Makes `length` calls at once, and gives each one's result, or the name of its error. */
const outcomes = (length, call) =>
  Promise.all(
    Array.from({ length }, () =>
      call().then(
        (value) => value ?? 'done',
        (error) => error.name,
      ),
    ),
  );

serveCommands({
  transferOnPrisma: (from, to, count) => outcomes(count, () => app.get(Transfers).transfer(from, to, 1n)),
  price: (sku, count) => outcomes(count, () => app.get(Prices).get(sku)),
  render: (tenant, count) => outcomes(count, () => app.get(Renderer).render(tenant, 'invoice')),
  holdWork: () => slowWork.hold(),
  finishWork: () => slowWork.finish(),
  startedWork: () => slowWork.started,
  transfer: (from, to, count) => atOnce(count, () => app.get(Wallets).transfer(from, to, 1)),
  deposit: (id, count) => atOnce(count, () => app.get(transactional.Deposits).deposit(id, 1)),
  refund: (id, count) => atOnce(count, () => app.get(scoped.Refunds).refund(id, 1)),
  refundWithoutScope: (id, count) => atOnce(count, () => app.get(unscoped.Refunds).refund(id, 1)),
  debitAndAnnounce: (id, way, count) => atOnce(count, () => app.get(Billing).debit(id, way)),
  cashbacks: () => app.get(Billing).cashbacks,
  fencedAdd: (id, count) =>
    atOnce(count, () => fenced.write({ db, locks, id, newBalance: (cents) => cents + 1 })),
  fencedStall: (id) => fenced.write({ db, locks, id, newBalance: stall }),
  forceRelease: (key) => locks.forceRelease(key),
  takeWarnings: () => warnings.splice(0),
  busy: () => busy,
  url: () => app.getUrl(),
  inspect: (key) => locks.inspect(key),
});
