import 'reflect-metadata';
import { NestFactory } from '@nestjs/core';
import { importLibrary } from '../worker/library.js';
import { connect } from './common.js';

const { DistributedLockModule, LockService } = await importLibrary();

class BenchModule {}

export async function open({ target, moduleOptions }) {
  const lockModule = DistributedLockModule.forRoot({
    redis: target.url ?? connect(target),
    ...moduleOptions,
  });
  const app = await NestFactory.createApplicationContext(
    { module: BenchModule, imports: [lockModule] },
    { logger: ['error', 'warn'] },
  );
  const locks = app.get(LockService);
  const withLock = (key, work, options) => locks.withLock(key, work, options);
  return Object.assign(withLock, { acquire: (key, options) => locks.acquire(key, options) });
}
