import { DistributedLockModule, type Lock, type LockService } from 'nestjs-distributed-lock';
import { DistributedLockTestingModule, LockTestKit } from 'nestjs-distributed-lock/testing';

declare const locks: LockService;
declare class Config {
  get(name: string): string | undefined;
}

DistributedLockModule.forRoot({ redis: process.env.REDIS_URL, waitTime: process.env.LOCK_WAIT });
DistributedLockModule.forRootAsync({
  inject: [Config],
  useFactory: async (config: Config) => ({ redis: config.get('REDIS_URL') }),
});
DistributedLockTestingModule.forRoot({ waitTime: 0 });
// @ts-expect-error `redis` is required.
DistributedLockModule.forRoot({});
// @ts-expect-error `redis` is required.
DistributedLockModule.forRootAsync({ useFactory: () => ({ keyPrefix: '' }) });

export const attached: Config = new LockTestKit().attach(new Config());
export const value: number = await locks.withLock(['a', 'b'], async (lock) => lock.keys.length);
// @ts-expect-error It may be null.
export const tried: Lock = await locks.tryAcquire('a');
// @ts-expect-error Only the decorator can skip.
await locks.withLock('a', () => {}, { onBusy: 'skip' });
// @ts-expect-error The work is a function, not its promise.
await locks.withLock('a', Promise.resolve());
// @ts-expect-error The engine is not public.
void locks.engine;

export async function disposes() {
  await using lock = await locks.acquire('a');
  return lock.signal.aborted;
}

locks.events$.subscribe((event) => {
  if (event.type === 'released') event.holdTime.toFixed();
  // @ts-expect-error Only a loss has a reason.
  else void event.reason;
});
