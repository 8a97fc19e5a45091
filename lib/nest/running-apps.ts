import { Inject } from '@nestjs/common';
import { LockUsageError } from '../common/errors.js';
import { Engine } from '../engine.js';
import { LockService } from './lock.service.js';

/** The property through which an instance gets its `LockService`. Nest prints the name when it has none to give. */
export const SERVICE = Symbol.for('LockService for a lock decorator: import DistributedLockModule.forRoot()');

const booting = new Set<Engine>();
const running = new Set<Engine>();

/** Has Nest inject the service into the instances of a decorated method's class. */
export function injectService(prototype: object): void {
  if (Reflect.hasMetadata(SERVICE, prototype)) return;
  Inject(LockService)(prototype, SERVICE);
  Reflect.defineMetadata(SERVICE, true, prototype);
}

/** Undefined for a mock, even one that makes up every property. */
export function engineOf(service: unknown): Engine | undefined {
  const engine = (service as Partial<LockService> | undefined)?.engine;
  return engine instanceof Engine ? engine : undefined;
}

export function markApp(engine: Engine, state: 'booting' | 'running' | 'stopped'): void {
  booting.delete(engine);
  running.delete(engine);
  if (state === 'booting') booting.add(engine);
  if (state === 'running') running.add(engine);
}

/** The engine for a decorated method's instance: the one injected into it, or else that of the only app. */
export function engineFor(instance: unknown, method: string): Engine {
  const service = (instance as { [SERVICE]?: LockService } | undefined)?.[SERVICE];
  const injected = engineOf(service);
  if (injected) return injected;
  // An app that failed to boot never says so, so those count only while none runs.
  const [only, ...others] = running.size > 0 ? running : booting;
  if (!service && only && others.length === 0) return only;

  const problem = service
    ? 'its LockService is a mock'
    : `Nest did not create this instance, and ${only ? 'several apps are' : 'no app is'} running`;
  throw new LockUsageError(
    `${method} cannot be locked: ${problem}. Let Nest create it in an app with DistributedLockModule.forRoot(). ` +
      "In a test, use DistributedLockTestingModule.forRoot() or new LockTestKit().attach(instance) from 'nestjs-distributed-lock/testing'",
  );
}
