import {
  Inject,
  Injectable,
  Logger,
  type OnApplicationBootstrap,
  type OnModuleDestroy,
  type OnModuleInit,
} from '@nestjs/common';
import { DiscoveryService, LazyModuleLoader } from '@nestjs/core';
import { LockUsageError, messageOf } from '../../common/errors.js';
import { LOG_CONTEXT } from '../../common/logger.js';
import type { Engine } from '../../engine.js';
import { guardResolvers } from '../errors/graphql-errors.js';
import { Elections } from '../leaders/elections.js';
import { ownField } from '../libraries/fields.js';
import { Libraries } from '../libraries/libraries.js';
import {
  checkMetadata,
  checkSettlementSignal,
  onLazyProviders,
  whenBuilt,
  type Wrapper,
} from '../nest-internals.js';
import { OWN_RESPONSE, SYNCHRONOUS } from '../decorator/distributed-lock.decorator.js';
import { markTicks } from '../decorator/ticks.js';
import { LockService } from '../lock.service.js';
import { engineOf, SERVICE } from '../running-apps.js';
import { leadersOf } from '../leaders/while-leader.decorator.js';
import { TEST_SERVICE_FACTORY } from './engine-factory.js';

/** Looks through the application at boot, for set-ups that cannot work, clients to wrap and leaders to start. */
@Injectable()
export class LockExplorer implements OnModuleInit, OnApplicationBootstrap, OnModuleDestroy {
  private readonly elections = new Elections();
  private readonly enlisted = new WeakSet<object>();
  private readonly libraries = new Libraries();
  private engines: Engine[] = [];
  private initialised = false;

  constructor(
    @Inject(DiscoveryService) private readonly discovery: DiscoveryService,
    @Inject(LazyModuleLoader) loader: LazyModuleLoader,
  ) {
    onLazyProviders(loader, (wrappers) => this.exploreLazy(wrappers));
  }

  /** Before any other module's `onModuleInit`, in which a transaction may begin, and jobs and resolvers are read. */
  beforeOtherModules(): void {
    const providers = this.discovery.getProviders();
    const services = providers.filter(({ token }) => token === LockService);
    checkMetadata();
    checkSettlementSignal(providers.find(({ token }) => token === LockExplorer)!);
    assertOneCopy(providers);
    assertOnlyOneIsGlobal(services);
    const instances = providers.map(({ instance }): unknown => instance);
    markTicks(instances);
    guardResolvers(instances);
    this.engines = services.flatMap(({ instance }) => engineOf(instance) ?? []);
    this.wrapClients();
  }

  onModuleInit(): void {
    const providers = this.discovery.getProviders();
    // Not controllers: Nest awaits what a handler returns, so nobody there expects a plain value.
    refuseMarked(SYNCHRONOUS, providers);
    refuseMarked(OWN_RESPONSE, this.discovery.getControllers());
    for (const [instance, wrapper] of instancesOf([...providers, ...this.discovery.getControllers()])) {
      this.enlist(instance, wrapper);
    }
    for (const wrapper of providers)
      if (wrapper.inject && !wrapper.instance) whenBuilt(wrapper, () => this.exploreLazy([wrapper]));
    // Other modules may have made clients in their hooks.
    this.wrapClients();
    this.initialised = true;
  }

  onApplicationBootstrap(): void {
    this.wrapClients();
    this.elections.start();
  }

  // The first hook of a shutdown, so that another replica takes over while this one drains.
  onModuleDestroy(): void {
    this.elections.stop();
  }

  /** After every other module's shutdown hooks, which may still run transactions and emit events. */
  afterOtherModules(): void {
    this.engines = [];
    this.libraries.restore();
  }

  private wrapClients(
    wrappers = [...this.discovery.getProviders(), ...this.discovery.getControllers()],
  ): void {
    const instances = wrappers.map(({ instance }): unknown => instance);
    for (const { settings, callbacks } of this.engines)
      this.libraries.wrap(instances, { transactions: settings.transactions, callbacks });
  }

  private exploreLazy(wrappers: Wrapper[]): void {
    this.wrapClients(wrappers);
    if (!this.initialised) return;
    for (const [instance, wrapper] of instancesOf(wrappers)) {
      try {
        this.enlist(instance, wrapper);
      } catch (error) {
        // The module is loaded, and the rest of it works.
        new Logger(LOG_CONTEXT).error(messageOf(error));
      }
    }
  }

  private enlist(instance: object, wrapper: Wrapper): void {
    const specs = leadersOf(instance);
    if (!specs[0] || this.enlisted.has(instance)) return;
    if (wrapper.isTransient || !wrapper.isDependencyTreeStatic()) {
      throw new LockUsageError(
        `@WhileLeader needs a singleton, and ${specs[0].method} is request-scoped or transient`,
      );
    }
    // The placeholder of a class whose module is still being loaded.
    if (wrapper.metatype && !wrapper.inject && !(SERVICE in instance))
      return whenBuilt(wrapper, () => SERVICE in wrapper.instance && this.exploreLazy([wrapper]));
    this.enlisted.add(instance);
    const engine = engineOf(
      (instance as { [SERVICE]?: unknown })[SERVICE] ??
        this.discovery.getProviders().find(({ token }) => token === LockService)?.instance,
    );
    if (engine) for (const spec of specs) this.elections.join(engine, spec, instance);
  }
}

function refuseMarked(mark: symbol, wrappers: Wrapper[]): void {
  for (const [instance] of instancesOf(wrappers)) {
    const refusal = Reflect.getMetadata(mark, instance) as (() => Error) | undefined;
    if (refusal) throw refusal();
  }
}

function assertOneCopy(providers: Wrapper[]): void {
  const isOtherCopy = ({ token, inject }: Wrapper): boolean =>
    token !== LockService &&
    Boolean(inject?.some((each) => ownField(each, 'token') === TEST_SERVICE_FACTORY));
  if (!providers.some(isOtherCopy)) return;
  throw new LockUsageError(
    'The app has two copies of nestjs-distributed-lock, each with a forRoot(), so a nested call could wait for its own caller. ' +
      '`npm ls nestjs-distributed-lock` shows them. Make it a peer dependency of your libraries, and call forRoot() in the root module alone',
  );
}

// Counts engines, not providers, as the testing module and the real module share one service.
function assertOnlyOneIsGlobal(services: Wrapper[]): void {
  if (
    new Set(services.filter(({ host }) => host?.isGlobal).map(({ instance }) => engineOf(instance))).size < 2
  )
    return;
  throw new LockUsageError(
    'DistributedLockModule.forRoot() is imported more than once, so a nested call could wait for its own caller. ' +
      'It is global: import it in the root module alone',
  );
}

/** Each instance once, however many tokens provide it. */
function instancesOf(wrappers: Wrapper[]): Map<object, Wrapper> {
  const instances = new Map<object, Wrapper>();
  for (const wrapper of wrappers) {
    const instance: unknown = wrapper.instance ?? (wrapper.inject ? undefined : wrapper.metatype?.prototype);
    if (typeof instance === 'object' && instance !== null) instances.set(instance, wrapper);
  }
  return instances;
}
