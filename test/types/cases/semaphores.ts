import {
  DistributedLock,
  type DistributedLockOptions,
  type LockMode,
  type LockOptions,
  type LockService,
} from 'nestjs-distributed-lock';
import type { LockTestKit } from 'nestjs-distributed-lock/testing';

interface Extended extends LockOptions {
  label: string;
}

declare const locks: LockService;
declare const kit: LockTestKit;
declare const options: LockOptions;
declare const extended: Extended | undefined;
declare const decorated: DistributedLockOptions;
declare const mode: LockMode;
declare const untyped: any;
const pool = { mode: 'semaphore', permits: 3 } as const;
const bare = { mode: 'semaphore' } as const;

// Error: Property 'permits' is missing
await locks.withLock('a', (lock) => lock.key, { mode: 'semaphore' });
// Error: SemaphoreNeedsPermits
await locks.acquire('a', { mode: 'semaphore', weight: 2 });
// Error: Property 'permits' is missing
await locks.tryAcquire('a', bare);
// Error: Property 'permits' is missing
kit.makeBusy('a', { mode: 'semaphore' });
// Error: is not assignable to type
await locks.acquire('a', { mode: 'semaphore', permits: () => 3 });
// Error: 'permit'
await locks.acquire('a', { ...pool, permit: 3 });
// Error: 'coalesce' does not exist
await locks.withLock('a', () => {}, { coalesce: true });

await locks.acquire('a', pool);
await locks.acquire('a', options);
await locks.acquire('a', extended);
await locks.acquire('a', untyped);
await locks.acquire('a', undefined);
await locks.acquire('a', { mode });
await locks.acquire('a', { mode: untyped });
await locks.acquire('a', { mode: 'read' });
await locks.acquire('a', { mode: 'semaphore', permits: untyped });
await locks.acquire('a', { mode: 'semaphore', permits: process.env.PERMITS });
await locks.acquire('a', { ...options, mode: 'semaphore' });
await locks.acquire('a', { mode: 'semaphore', ...(untyped ? { permits: 1 } : {}) });
await locks.acquire('a', { mode: untyped ? 'semaphore' : 'fair' });
await locks.acquire('a', untyped ? pool : { mode: 'fair' });
await locks.acquire('a', untyped ? pool : undefined);
await locks.acquire('a', untyped ? pool : {});
await locks.withLock<number>('a', () => 1, pool);

export const ofOptions = <Options extends LockOptions>(given: Options) => locks.acquire('a', given);
export const ofMode = <Mode extends LockMode>(mode: Mode) => locks.acquire('a', { ...options, mode });
export const ofPermits = <Permits extends number>(permits: Permits) =>
  locks.acquire('a', { mode: 'semaphore', permits });
export const passedOn = (...args: Parameters<LockService['acquire']>) => locks.acquire(...args);
export const derived: Parameters<LockService['withLock']>[2] = pool;
export const standIn: Pick<LockService, 'tryAcquire'> = {
  tryAcquire: async (_key, _options?: LockOptions) => null,
};

export class Exports {
  most = 3;

  // Error: Property 'permits' is missing
  @DistributedLock('a', { mode: 'semaphore' })
  async forgotten() {}

  // Error: Property 'permits' is missing
  @DistributedLock((id) => id, { mode: 'semaphore', when: (id) => id !== '' })
  async forgottenBesideFunctions(_id: string) {}

  @DistributedLock('a', { ...decorated, mode: 'semaphore', coalesce: true })
  async spread() {}

  @DistributedLock('a:#{0.id}', { mode: 'semaphore', permits: (tenant, extra) => tenant.seats + extra })
  async byTenant(_tenant: { id: string; seats: number }, _extra: number) {}

  @DistributedLock('a', {
    mode: 'semaphore',
    permits(this: Exports) {
      return this.most;
    },
  })
  async byInstance() {}

  @DistributedLock(() => 'a', { mode: 'semaphore', permits: () => 3 })
  async withoutParameters() {}

  // Error: Property 'seat' does not exist
  @DistributedLock('a', { mode: 'semaphore', permits: (tenant) => tenant.seat })
  async misspelt(_tenant: { seats: number }) {}

  // Error: Promise<number>
  @DistributedLock('a', { mode: 'semaphore', permits: async () => 3 })
  async promised() {}
}
