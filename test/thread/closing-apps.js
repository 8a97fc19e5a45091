// Closes apps while their threads load, and prints how many more descriptors the process has afterwards.
import { readdirSync } from 'node:fs';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { NestFactory } from '@nestjs/core';
import { DistributedLockModule, LockService } from '../../dist/esm/index.js';

const APPS = 8;
const descriptors = () => readdirSync('/dev/fd').length;

/** Closes the app after `time`, or once the thread is ready. Resolves to the time since the thread was started. */
async function startAndClose(time) {
  const module = DistributedLockModule.forRoot({ redis: process.argv[2], shutdownTimeout: 0 });
  const app = await NestFactory.createApplicationContext(module, { logger: false });
  const started = once(process, 'worker');
  const call = app.get(LockService).withLock('closing', () => {}, { maxBlockTime: '1m' });
  call.catch(() => {});
  const [worker] = await started;
  const [startedAt, exited] = [performance.now(), once(worker, 'exit')];
  await (time === undefined ? call : sleep(time));
  const closedAfter = performance.now() - startedAt;
  await app.close();
  await exited;
  return closedAfter;
}

// Neither a thread nor a closed app keeps the process alive.
const keepAlive = setInterval(() => {}, 1000);
await startAndClose();
const loadTime = await startAndClose();
const before = descriptors();
// Most of the files are read in the first half.
for (let app = 1; app <= APPS; app++) await startAndClose((loadTime * app) / APPS / 2);
console.log(descriptors() - before);
clearInterval(keepAlive);
