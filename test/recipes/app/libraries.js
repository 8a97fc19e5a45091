// A replica that runs one library at a time, in an app of its own, so that no row can stand in for another.
import 'reflect-metadata';
import { setTimeout as sleep } from 'node:timers/promises';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { DistributedLock, DistributedLockModule, LockService } from '../../../dist/esm/index.js';
import { CLIENTS } from './clients.js';
import { atOnce, serveCommands } from './commands.js';
import { decorate } from './decorate.js';

async function boot(name, options) {
  const client = await CLIENTS[name]();
  const increment = async (tx, id) => client.write(tx, id, Number(await client.read(tx, id)) + 1);

  class Wallets {
    async add(tx, id) {
      await increment(tx, id);
    }
    async lockAbove(id) {
      await increment(client.current(db), id);
    }
    async lockBelow(id) {
      await increment(client.current(db), id);
    }
  }
  decorate(Wallets, 'add', DistributedLock('wallet:#{1}'));
  if (client.decorator) {
    decorate(Wallets, 'lockAbove', DistributedLock('wallet:#{0}'), client.decorator);
    decorate(Wallets, 'lockBelow', client.decorator, DistributedLock('wallet:#{0}'));
  }

  class AppModule {}
  Module({
    imports: [
      DistributedLockModule.forRoot({ redis: process.env.REDIS_URL, ...options }),
      ...(client.imports ?? []),
    ],
    providers: [Wallets, ...(client.providers ?? [])],
  })(AppModule);
  const app = await NestFactory.createApplicationContext(AppModule, { logger: false, abortOnError: false });
  const db = app.get(client.token);
  return {
    wallets: app.get(Wallets),
    locks: app.get(LockService),
    transaction: (work) => client.transaction(db, work),
    close: () => app.close().then(() => client.close?.(db)),
  };
}

let app, paused;
const outcomeOf = (transaction) =>
  transaction.then(
    () => 'committed',
    (error) => error.name,
  );

serveCommands({
  async boot(name, options) {
    await app?.close();
    app = undefined;
    app = await boot(name, options);
  },

  increment: (id, count) =>
    atOnce(count, () =>
      app.transaction(async (tx) => {
        await app.wallets.add(tx, id);
        // Time for the next holder to read the old row, if the lock is free by now.
        await sleep(5);
      }),
    ),

  incrementDecorated: (method, id, count) => atOnce(count, () => app.wallets[method](id)),

  /** Adds to a wallet, and leaves the transaction open. */
  begin: (id) =>
    new Promise((added, failed) => {
      const next = new Promise((resume) => (paused = { resume }));
      const transaction = app.transaction(async (tx) => {
        await app.wallets.add(tx, id);
        added();
        const second = await next;
        if (second) await app.wallets.add(tx, second);
      });
      transaction.catch(failed);
      paused.outcome = outcomeOf(transaction);
    }),

  /** Adds to a second wallet, if one is named, and ends the transaction. */
  finish(id) {
    paused.resume(id);
    return paused.outcome;
  },

  /** Resolves once the holder in this process knows. */
  loseLock(key) {
    const lost = new Promise((resolve) =>
      app.locks.events$.subscribe(({ type }) => type === 'lost' && resolve()),
    );
    return app.locks.forceRelease(key).then(() => lost);
  },

  inspect: (key) => app.locks.inspect(key),
});
