// One replica for jobs.spec.ts, on the built package, with a wall clock that is off by `skew` ms.
import { AsyncLocalStorage } from 'node:async_hooks';
import { createRequire } from 'node:module';
import { setTimeout as sleep } from 'node:timers/promises';

const { redis, skew, lease, holdAtLeast } = JSON.parse(process.argv[2]);
const RealDate = Date;
globalThis.Date = class extends RealDate {
  constructor(...args) {
    super(...(args.length > 0 ? args : [Date.now()]));
  }

  static now() {
    return RealDate.now() + skew;
  }
};

const { Module } = await import('@nestjs/common');
const { NestFactory } = await import('@nestjs/core');
const { Cron, ScheduleModule } = await import('@nestjs/schedule');
const { CronJob } = createRequire(import.meta.resolve('@nestjs/schedule'))('cron');
const { DistributedLock, DistributedLockModule, LockService, WhileLeader } =
  await import('nestjs-distributed-lock');

// The monotonic clock is the same for every process on a machine.
const report = (type, job, more) =>
  process.send({ type, job, at: Number(process.hrtime.bigint()) / 1e6, ...more });

// A run belongs to the tick that fired it. It may start in the next one, as after the pause of a new server.
const firedAt = new AsyncLocalStorage();
const { fireOnTick } = CronJob.prototype;
CronJob.prototype.fireOnTick = function () {
  return firedAt.run(Date.now(), () => fireOnTick.call(this));
};

class Jobs {}

function define(job, duration, ...decorators) {
  const value = async () => {
    report('start', job, { tick: Math.floor(firedAt.getStore() / 2000) });
    await sleep(duration);
    report('end', job);
  };
  const descriptor = Reflect.decorate(decorators, Jobs.prototype, job, { value, configurable: true });
  Object.defineProperty(Jobs.prototype, job, descriptor);
}

const skipping = (key, options) => DistributedLock(key, { onBusy: 'skip', ...options });
const EVERY_SECOND = '* * * * * *';
const EVERY_OTHER_SECOND = '*/2 * * * * *';
const FOR_EVER = 600_000;

define('quick', 5, Cron(EVERY_OTHER_SECOND), DistributedLock('quick', { outageWaitTime: 0 }));
define('lockAbove', 5, skipping('lockAbove'), Cron(EVERY_OTHER_SECOND));
define('everywhere', 5, Cron(EVERY_OTHER_SECOND), skipping('everywhere', { oncePerTick: false }));
define('slow', lease + 200, Cron(EVERY_SECOND), skipping('slow'));
define('stuck', FOR_EVER, Cron(EVERY_SECOND), skipping('stuck'));
define('stuckHeld', FOR_EVER, Cron(EVERY_SECOND), skipping('stuckHeld', { holdAtLeast }));
define('leader', FOR_EVER, WhileLeader('leader'));

class AppModule {}
Module({
  imports: [
    ScheduleModule.forRoot(),
    DistributedLockModule.forRoot({ redis, watchdogTimeout: lease, storeTimeout: '1s' }),
  ],
  providers: [Jobs],
})(AppModule);

process.on('disconnect', () => process.exit());
const logger = { log() {}, warn() {}, error: (error) => report('error', error.key, { code: error.code }) };
const app = await NestFactory.createApplicationContext(AppModule, { logger });
app.get(LockService).events$.subscribe(({ type, key }) => type === 'skipped' && report(type, key));
report('ready');
