import { Inject, Module } from '@nestjs/common';
import { DiscoveryModule, ModulesContainer } from '@nestjs/core';
import { LockExplorer } from './lock.explorer.js';

/**
 * Starts after every other module and, from Nest 11 on, stops before them. Leaders need that, and a global module
 * does the opposite. Nest has no option for it, but runs hooks in order of a module's distance from the root.
 */
@Module({ imports: [DiscoveryModule], providers: [LockExplorer] })
export class OutermostModule {
  constructor(@Inject(ModulesContainer) modules: ModulesContainer) {
    for (const module of modules.values()) if (module.metatype === OutermostModule) module.distance = -1;
  }
}
