import type { ModuleMetadata } from '@nestjs/common';
import { LockService } from '../../lib/index.js';
import { DistributedLockTestingModule, LockTestKit } from '../../lib/addons/testing/index.js';
import { bootModule, moduleOf, useRedisApps } from './nest.js';

type Boot = (
  metadata: ModuleMetadata,
  options?: object,
) => Promise<{ app: any; logs: string[]; locks: LockService; rival(): Promise<LockService> }>;

/** Runs the same tests in an application on Redis, and in one on the test kit. */
export function useEachStore(define: (boot: Boot) => void) {
  describe('on Redis', () => {
    const world = useRedisApps();
    define(async (metadata, options) => ({ ...(await world.boot(metadata, options)), rival: world.rival }));
  });

  describe('in the test kit', () => {
    define(async (metadata, options) => {
      const imports = [DistributedLockTestingModule.forRoot(options), ...(metadata.imports ?? [])];
      const { app, logs } = await bootModule(moduleOf({ ...metadata, imports }));
      return { app, logs, locks: app.get(LockService), rival: async () => app.get(LockTestKit).replica() };
    });
  });
}
