// An application in a process of its own, driven by messages. It runs the built package.
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { DistributedLockModule, LockService } from '../../dist/esm/index.js';

const { Redis, Cluster } = (await import(process.env.IOREDIS === '5' ? 'ioredis5' : 'ioredis')).default;
const { redis, seeds, ...settings } = JSON.parse(process.argv[2]);
const client = seeds ? new Cluster(seeds, { lazyConnect: true }) : new Redis({ ...redis, lazyConnect: true });

class AppModule {}
Module({ imports: [DistributedLockModule.forRoot({ redis: client, ...settings })] })(AppModule);
const app = await NestFactory.createApplicationContext(AppModule, { logger: false });
app.enableShutdownHooks();
const locks = app.get(LockService);
const held = new Map();

const actions = {
  async acquire(key, options) {
    const lock = await locks.acquire(key, options);
    held.set(key, lock);
    return { owner: lock.owner, token: lock.fencingToken };
  },
  release: (key) => held.get(key).release(),
  block: (time) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, time),
  isHeld: (key) => held.get(key).held,
  work: (key, time) => locks.withLock(key, () => new Promise((resolve) => setTimeout(resolve, time))),
};

process.on('message', async ({ id, action, args }) => {
  const outcome = await Promise.resolve(actions[action](...args)).then(
    (value) => ({ value }),
    ({ code, reason, message }) => ({ error: { code, reason, message } }),
  );
  if (process.connected) process.send({ id, ...outcome });
});
// From here on nothing but the application could keep the process alive.
process.on('disconnect', () => void app.close());
process.send({ id: 'ready' });
