import { type DynamicModule, Inject, type NestModule, type Provider } from '@nestjs/common';
import { APP_FILTER, DiscoveryModule } from '@nestjs/core';
import { LockErrorFilter } from './lock-error.filter.js';
import { LockExplorer } from './lock.explorer.js';
import { LockService } from './lock.service.js';
import { WatchdogService } from './watchdog.service.js';

/** What the real module and the testing module have in common: everything but the source of the `LockService`. */
export abstract class LockCoreModule implements NestModule {
  /** @internal */
  @Inject(LockErrorFilter) private readonly filter!: LockErrorFilter;

  // The one hook after `useGlobalFilters` and before the routes are built.
  configure(): void {
    this.filter.goFirst();
  }
}

export function withCore({
  imports = [],
  providers = [],
  exports = [],
  ...rest
}: DynamicModule): DynamicModule {
  const core: Provider[] = [
    WatchdogService,
    LockExplorer,
    LockErrorFilter,
    { provide: APP_FILTER, useExisting: LockErrorFilter },
  ];
  return {
    ...rest,
    imports: [DiscoveryModule, ...imports],
    providers: [...providers, ...core],
    exports: [LockService, WatchdogService, ...exports],
  };
}
