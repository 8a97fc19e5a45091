import { type DynamicModule, Inject, Module, type OnApplicationShutdown } from '@nestjs/common';
import type { LockSettings } from '../../settings.js';
import { TEST_SERVICE_FACTORY, type TestServiceFactory } from '../../nest/module/engine-factory.js';
import { LastHook } from '../../nest/module/last-hook.js';
import { LockCoreModule, withCore } from '../../nest/module/lock-core.module.js';
import { LockService } from '../../nest/lock.service.js';
import { LockTestKit } from './lock-test-kit.js';

/**
 * Provides `LockService` on a store in memory, and `LockTestKit`. Imported beside an `AppModule`, it stands in for
 * the `DistributedLockModule` in there, which then connects to nothing.
 */
@Module({})
export class DistributedLockTestingModule extends LockCoreModule implements OnApplicationShutdown {
  /** @internal */
  @Inject(LastHook) private readonly lastHook: LastHook = new LastHook();

  constructor(@Inject(LockTestKit) private readonly kit: LockTestKit) {
    super();
  }

  static forRoot(options?: LockSettings): DynamicModule {
    return withCore({
      module: DistributedLockTestingModule,
      global: true,
      providers: [
        { provide: LockTestKit, useFactory: () => new LockTestKit(options) },
        { provide: LockService, inject: [LockTestKit], useFactory: (kit: LockTestKit) => kit.locks },
        {
          provide: TEST_SERVICE_FACTORY,
          inject: [LockTestKit],
          useFactory:
            (kit: LockTestKit): TestServiceFactory =>
            (application) =>
              kit.standIn(application),
        },
      ],
      exports: [LockTestKit, TEST_SERVICE_FACTORY],
    });
  }

  onApplicationShutdown(): Promise<void> {
    return this.lastHook.defer(() => this.kit.close());
  }
}
