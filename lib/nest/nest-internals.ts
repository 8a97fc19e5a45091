// Everything that this package uses of Nest and its packages beyond their public API.
// Optional packages are recognised by name and shape, so that none of them has to be installed.
import {
  Body,
  Catch,
  type ExceptionFilter,
  Headers,
  Next,
  Param,
  Query,
  Res,
  Sse,
  type Type,
  UseFilters,
} from '@nestjs/common';
import { type DiscoveryService, LazyModuleLoader, type ModulesContainer } from '@nestjs/core';
import { LockUsageError } from '../common/errors.js';
import { field, hasMethods } from './libraries/fields.js';

/** Nest's record of one provider or controller. */
export type Wrapper = ReturnType<DiscoveryService['getProviders']>[number];

function need(present: unknown, part: string, packageName = '@nestjs/core'): asserts present {
  if (present) return;
  throw new LockUsageError(
    `This version of ${packageName} is not supported: nestjs-distributed-lock cannot find ${part}. ` +
      `Upgrade nestjs-distributed-lock, or go back to the previous version of ${packageName}`,
  );
}

// Metadata

const FILTERS = '__exceptionFilters__';
const CAUGHT_TYPES = '__filterCatchExceptions__';
const PARAMETERS = '__routeArguments__';
const PASSTHROUGH = '__responsePassthrough__';
const SSE = '__sse__';
const IS_GATEWAY = 'websockets:is_gateway';
const HANDLER_TYPE = 'microservices:handler_type';
const EVENT_HANDLER = 2;

export type ParameterSource = 'response' | 'next' | 'body' | 'query' | 'params' | 'headers';
const SOURCES: Record<string, ParameterSource> = {
  1: 'response',
  2: 'next',
  3: 'body',
  4: 'query',
  5: 'params',
  6: 'headers',
};

/** A handler's decorated parameters. `data` is the decorator's argument. GraphQL's `@Args` has the source `body`. */
export function parametersOf(
  type: Type,
  property: string | symbol,
): { source: ParameterSource | undefined; index: number; data: unknown }[] {
  const parameters: Record<string, { index: number; data?: unknown }> =
    Reflect.getMetadata(PARAMETERS, type, property) ?? {};
  return Object.entries(parameters).map(([name, { index, data }]) => ({
    source: SOURCES[name.split(':')[0]!],
    index,
    data,
  }));
}

export const hasPassthrough = (type: Type, property: string | symbol): boolean =>
  Boolean(Reflect.getMetadata(PASSTHROUGH, type, property));

export const isSseHandler = (handler: object): boolean => Reflect.hasMetadata(SSE, handler);

export const isGateway = (type: object): boolean => Reflect.hasMetadata(IS_GATEWAY, type);

export const isEventHandler = (handler: object): boolean =>
  Reflect.getMetadata(HANDLER_TYPE, handler) === EVENT_HANDLER;

/** The arguments of a filter class's `@Catch`. */
export const caughtTypesOf = (filterType: object): Type[] =>
  Reflect.getMetadata(CAUGHT_TYPES, filterType) ?? [];

const filtersOf = (target: object): unknown[] => Reflect.getMetadata(FILTERS, target) ?? [];

/** Like `@UseFilters`, but Nest asks this filter last, so the application's own filters win. */
export function addLastFilter(target: object, filter: ExceptionFilter): void {
  const filters = filtersOf(target);
  if (!filters.includes(filter)) Reflect.defineMetadata(FILTERS, [filter, ...filters], target);
}

/** Applies Nest's own decorators to a class, and throws unless the functions above can read them back. */
export function checkMetadata(): void {
  @Catch(LockUsageError)
  @UseFilters({ catch() {} })
  class Sample {
    @Sse()
    handle(): void {}
  }
  const decorators = {
    response: Res({ passthrough: true }),
    next: Next(),
    body: Body(),
    query: Query(),
    params: Param(),
    headers: Headers(),
  };
  const found = (present: boolean, decorator: string): void =>
    need(present, `the metadata of ${decorator}`, '@nestjs/common');

  Object.entries(decorators).forEach(([source, decorate], index) => {
    decorate(Sample.prototype, 'handle', index);
    const parameter = parametersOf(Sample, 'handle').find((each) => each.index === index);
    found(parameter?.source === source, `a ${source} parameter`);
  });
  found(hasPassthrough(Sample, 'handle'), '@Res({ passthrough })');
  found(isSseHandler(Sample.prototype.handle), '@Sse');
  found(caughtTypesOf(Sample).includes(LockUsageError), '@Catch');
  found(filtersOf(Sample).length === 1, '@UseFilters');
}

// The injector

/** Nest calls lifecycle hooks in the order of the modules' distance from the root, and has no option to change it. */
export function setDistance(modules: ModulesContainer, type: Type, distance: number): void {
  for (const module of modules.values()) {
    if (module.metatype !== type) continue;
    need(typeof module.distance === 'number', 'Module.distance');
    module.distance = distance;
  }
}

interface InstanceLoader {
  createInstancesOfDependencies?(modules: ModulesContainer): Promise<void>;
}

/** Nest calls no hook on a lazily loaded module, so this wraps the step of the app's loader that builds its providers. */
export function onLazyProviders(loader: LazyModuleLoader, listener: (wrappers: Wrapper[]) => void): void {
  // A test may have put a mock in the loader's place.
  if (!(loader instanceof LazyModuleLoader)) return;
  const { instanceLoader } = loader as unknown as { instanceLoader?: InstanceLoader };
  const create = instanceLoader?.createInstancesOfDependencies;
  need(create, 'LazyModuleLoader.instanceLoader');
  instanceLoader.createInstancesOfDependencies = async (modules, ...rest) => {
    await create.call(instanceLoader, modules, ...rest);
    listener(
      [...modules.values()].flatMap((each) => [...each.providers.values(), ...each.controllers.values()]),
    );
  };
}

/** For a lazy load that began before `onLazyProviders`. If the load fails, its caller reports that. */
export function whenBuilt(wrapper: Wrapper, listener: () => void): void {
  wrapper.settlementSignal
    ?.asPromise()
    .then((error) => error ?? listener())
    .catch(() => {});
}

/** Throws unless `whenBuilt` can work. Give it a class provider that Nest has built. */
export function checkSettlementSignal(built: Wrapper): void {
  need(hasMethods(built.settlementSignal, 'asPromise'), 'InstanceWrapper.settlementSignal');
}

// @nestjs/schedule

const CRON = 'SCHEDULE_CRON_OPTIONS';
const INTERVAL = 'SCHEDULE_INTERVAL_OPTIONS';
const TIMEOUT = 'SCHEDULE_TIMEOUT_OPTIONS';

/** The `CronJob` of the `cron` package. */
export interface CronJob {
  readonly runOnce: boolean;
  readonly cronTime: { readonly source: unknown };
  lastDate(): Date | null;
  nextDate(): { valueOf(): number };
}

/** What the scheduler calls at each tick. */
export type Job = (this: CronJob | undefined, ...args: unknown[]) => unknown;

export interface ScheduledMethod {
  readonly instance: object;
  readonly method: object;
  readonly isCron: boolean;
  /** In milliseconds, if the method has `@Interval`. */
  readonly interval: number | undefined;
}

interface ScheduleExplorer {
  wrapFunctionInTryCatchBlocks?(method: object, instance: object): Job;
}

/** Passes each job of this app's scheduler through `wrap`. Call it before the scheduler's `onModuleInit`. */
export function wrapScheduledJobs(
  providers: readonly unknown[],
  wrap: (job: Job, scheduled: ScheduledMethod) => Job,
): void {
  for (const explorer of providersWith<ScheduleExplorer>(providers, 'lookupSchedulers')) {
    // From the prototype, so that a second call does not wrap twice.
    const create = (Object.getPrototypeOf(explorer) as ScheduleExplorer).wrapFunctionInTryCatchBlocks;
    need(create, 'ScheduleExplorer.wrapFunctionInTryCatchBlocks', '@nestjs/schedule');
    explorer.wrapFunctionInTryCatchBlocks = (method, instance) => {
      const [cron, interval, timeout] = [CRON, INTERVAL, TIMEOUT].map((name) =>
        Reflect.getMetadata(name, method),
      );
      need(cron ?? interval ?? timeout, 'the metadata of a scheduled method', '@nestjs/schedule');
      const scheduled = {
        instance,
        method,
        isCron: Boolean(cron),
        interval: interval && Number(interval.timeout),
      };
      return wrap(create.call(explorer, method, instance), scheduled);
    };
  }
}

// @nestjs/graphql

export type Resolver = (...args: unknown[]) => unknown;

interface ResolversExplorer {
  createContextCallback?(...args: unknown[]): Resolver;
}

/** Passes each resolver of this app through `wrap`. Call it before the GraphQL module's `onModuleInit`. */
export function wrapResolvers(providers: readonly unknown[], wrap: (resolver: Resolver) => Resolver): void {
  for (const explorer of providersWith<ResolversExplorer>(providers, 'registerFieldMiddlewareIfExists')) {
    const create = explorer.createContextCallback;
    need(create, 'ResolversExplorerService.createContextCallback', '@nestjs/graphql');
    explorer.createContextCallback = (...args) => wrap(create.apply(explorer, args));
  }
}

/** The providers whose class has this method, each once. */
function providersWith<T>(providers: readonly unknown[], method: string): Set<T> {
  const hasMethod = (provider: unknown): boolean => {
    try {
      return typeof field(Object.getPrototypeOf(provider ?? {}), method) === 'function';
    } catch {
      // A proxy may throw on any access.
      return false;
    }
  };
  return new Set(providers.filter(hasMethod) as T[]);
}
