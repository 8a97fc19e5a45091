import {
  Inject,
  Module,
  type OnApplicationShutdown,
  type OnModuleDestroy,
  type OnModuleInit,
} from '@nestjs/common';
import { DiscoveryModule, ModulesContainer } from '@nestjs/core';
import { setDistance } from '../nest-internals.js';
import { LastHook } from './last-hook.js';
import { LockExplorer } from './lock.explorer.js';

// Leaders must start after every other module and stop before them, and a global module does the opposite.
// Connections must close after every other module. So one module stands at each end of Nest's order of hooks.

/** Starts last, and from Nest 11 on stops first. */
@Module({
  imports: [DiscoveryModule],
  providers: [LockExplorer, LastHook],
  exports: [LockExplorer, LastHook],
})
class LastToStartModule implements OnApplicationShutdown {
  constructor(
    @Inject(ModulesContainer) modules: ModulesContainer,
    @Inject(LastHook) private readonly lastHook: LastHook,
  ) {
    setDistance(modules, LastToStartModule, -1);
  }

  onApplicationShutdown(): Promise<void> {
    return this.lastHook.reach(LastToStartModule);
  }
}

/** Starts first. Stops first on Nest 10, which stops modules in the order in which it started them, and last from Nest 11 on. */
@Module({ imports: [LastToStartModule], exports: [LastToStartModule] })
export class HookOrderModule implements OnModuleInit, OnModuleDestroy, OnApplicationShutdown {
  constructor(
    @Inject(ModulesContainer) modules: ModulesContainer,
    @Inject(LockExplorer) private readonly explorer: LockExplorer,
    @Inject(LastHook) private readonly lastHook: LastHook,
  ) {
    // Beyond global modules, which have the largest finite distance.
    setDistance(modules, HookOrderModule, Infinity);
  }

  onModuleInit(): void {
    this.explorer.beforeOtherModules();
  }

  onModuleDestroy(): void {
    this.explorer.onModuleDestroy();
  }

  async onApplicationShutdown(): Promise<void> {
    await this.lastHook.reach(HookOrderModule);
    await this.lastHook.defer(async () => this.explorer.afterOtherModules());
  }
}
