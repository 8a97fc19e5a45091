import {
  ConfigurableModuleBuilder,
  type DynamicModule,
  type FactoryProvider,
  Module,
  type ModuleMetadata,
  type Type,
} from '@nestjs/common';
import { LockUsageError } from '../../common/errors.js';
import {
  createEngine,
  type DistributedLockModuleOptions,
  TEST_SERVICE_FACTORY,
  type TestServiceFactory,
} from './engine-factory.js';
import { LockCoreModule, withCore } from './lock-core.module.js';
import { LockService } from '../lock.service.js';
import { engineOf } from '../running-apps.js';

export interface DistributedLockOptionsFactory {
  createDistributedLockOptions(): DistributedLockModuleOptions | Promise<DistributedLockModuleOptions>;
}

/** Give one of `useFactory`, `useClass` and `useExisting`. */
export interface DistributedLockModuleAsyncOptions {
  /** Default `true`. */
  isGlobal?: boolean;
  imports?: ModuleMetadata['imports'];
  inject?: FactoryProvider['inject'];
  useFactory?: (...args: never[]) => DistributedLockModuleOptions | Promise<DistributedLockModuleOptions>;
  useClass?: Type<DistributedLockOptionsFactory>;
  useExisting?: Type<DistributedLockOptionsFactory>;
}

const OPTIONS = Symbol('DistributedLockModuleOptions');

// Only for its providers: as a base class it would add to the public API.
const { ConfigurableModuleClass } = new ConfigurableModuleBuilder<DistributedLockModuleOptions>({
  optionsInjectionToken: OPTIONS,
})
  .setFactoryMethodName('createDistributedLockOptions')
  .build();

@Module({})
export class DistributedLockModule extends LockCoreModule {
  static forRoot(options: DistributedLockModuleOptions & { isGlobal?: boolean }): DynamicModule {
    // Behind a function, as Nest 10 would serialise a client that it found in a module's metadata.
    const useFactory = (): DistributedLockModuleOptions =>
      options?.isGlobal === undefined
        ? options
        : ({ ...options, isGlobal: undefined } as DistributedLockModuleOptions);
    return this.forRootAsync({ isGlobal: options?.isGlobal, useFactory });
  }

  static forRootAsync(options: DistributedLockModuleAsyncOptions): DynamicModule {
    if (!(options?.useFactory ?? options?.useClass ?? options?.useExisting)) {
      throw new LockUsageError('forRootAsync needs one of useFactory, useClass and useExisting');
    }
    return withCore({
      module: DistributedLockModule,
      global: options.isGlobal ?? true,
      imports: options.imports,
      providers: [
        ...ConfigurableModuleClass.registerAsync(options as never).providers!,
        {
          provide: LockService,
          inject: [OPTIONS, { token: TEST_SERVICE_FACTORY, optional: true }],
          useFactory: (resolved: DistributedLockModuleOptions, createForTest?: TestServiceFactory) => {
            // An automocker fills optional tokens too.
            const testService = typeof createForTest === 'function' && createForTest(resolved);
            return engineOf(testService) ? testService : new LockService(createEngine(resolved));
          },
        },
      ],
    });
  }
}
