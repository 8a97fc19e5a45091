import 'reflect-metadata';
import { NestFactory } from '@nestjs/core';
import { importLibrary } from '../worker/library.js';
import { connect } from './common.js';

const { DistributedLockModule, LockService } = await importLibrary();

// Enough to meet every master of a Cluster.
const FIRST_KEYS = 40;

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
  // The first use of a new server pauses grants, which no workload is to measure.
  await Promise.all(
    Array.from({ length: FIRST_KEYS }, (_, at) =>
      locks.withLock(`first:${process.pid}:${at}`, () => {}, { maxBlockTime: 0 }),
    ),
  );
  const withLock = (key, work, options) => locks.withLock(key, work, options);
  return Object.assign(withLock, { acquire: (key, options) => locks.acquire(key, options) });
}
