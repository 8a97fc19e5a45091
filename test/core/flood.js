// Sends callers to one held key, in a process of its own, and prints what became of them. It runs the built package.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { DistributedLock, DistributedLockModule, LockService } from '../../dist/esm/index.js';

const PER_TURN = 1000;

const [redis, callers] = process.argv.slice(2);

// A decorated call takes more memory than one of `LockService`.
class Service {
  async work() {}
}
const descriptor = Object.getOwnPropertyDescriptor(Service.prototype, 'work');
DistributedLock('hot')(Service.prototype, 'work', descriptor);
Object.defineProperty(Service.prototype, 'work', descriptor);

class AppModule {}
const imports = [DistributedLockModule.forRoot({ redis, waitTime: '10m' })];
Module({ imports, providers: [Service] })(AppModule);
const app = await NestFactory.createApplicationContext(AppModule, { logger: false });
const service = app.get(Service);
await app.get(LockService).acquire('hot', { leaseTime: '10m' });

const outcomes = { waiting: 0 };
const onFailure = ({ code }) => {
  outcomes.waiting--;
  outcomes[code] = (outcomes[code] ?? 0) + 1;
};
for (let caller = 1; caller <= Number(callers); caller++) {
  outcomes.waiting++;
  service.work().catch(onFailure);
  if (caller % PER_TURN === 0) await nextTurn();
}
process.stdout.write(JSON.stringify(outcomes), () => process.exit());
