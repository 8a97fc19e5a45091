import { LockUsageError } from '../common/errors.js';
import type { Engine } from '../locking/engine.js';
import type { LockService } from './lock.service.js';

/** The property through which an instance gets its `LockService`. Nest prints the name when it has none to give. */
export const SERVICE = Symbol.for('LockService of @DistributedLock: import DistributedLockModule.forRoot()');

const booting = new Set<Engine>();
const running = new Set<Engine>();

export function markApp(engine: Engine, state: 'booting' | 'running' | 'stopped'): void {
  booting.delete(engine);
  running.delete(engine);
  if (state === 'booting') booting.add(engine);
  if (state === 'running') running.add(engine);
}

/** The engine for a decorated method's instance: the one injected into it, or else that of the only app. */
export function engineFor(instance: unknown, method: string): Engine {
  const service = (instance as { [SERVICE]?: LockService } | undefined)?.[SERVICE];
  if (service?.engine) return service.engine;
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
