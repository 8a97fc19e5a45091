// A Nest that lacks a private part which this package uses must fail the boot.
import { jest } from '@jest/globals';
import { LazyModuleLoader } from '@nestjs/core';
import { Test } from '@nestjs/testing';
import { DistributedLockTestingModule } from '../../lib/addons/testing/index.js';
import { checkSettlementSignal, setDistance, wrapScheduledJobs } from '../../lib/nest/nest-internals.js';

const testingModule = (...providers) =>
  Test.createTestingModule({ imports: [DistributedLockTestingModule.forRoot()], providers });

async function boot(builder = testingModule()) {
  const app = await builder.compile();
  await app.init();
  await app.close();
}

afterEach(() => void jest.restoreAllMocks());

it.each([
  '__exceptionFilters__',
  '__filterCatchExceptions__',
  '__routeArguments__',
  '__responsePassthrough__',
  '__sse__',
])('fails the boot if Nest has renamed the metadata %s', async (renamed) => {
  const { defineMetadata } = Reflect;
  jest
    .spyOn(Reflect, 'defineMetadata')
    .mockImplementation((key, ...rest) => defineMetadata(key === renamed ? 'other' : key, ...rest));
  await expect(boot()).rejects.toThrow(/version of @nestjs\/common is not supported.*the metadata of/);
});

it("fails the boot without the lazy loader's inner loader, but not for a mock of the loader", async () => {
  const withLoader = (loader) => testingModule().overrideProvider(LazyModuleLoader).useValue(loader);
  await expect(boot(withLoader(Object.create(LazyModuleLoader.prototype)))).rejects.toThrow('instanceLoader');
  await expect(boot(withLoader({ load() {} }))).resolves.toBeUndefined();
});

it('fails the boot if the explorer of the scheduler or of GraphQL lacks the method to wrap', async () => {
  class Schedule {
    lookupSchedulers() {}
  }
  class Resolvers {
    registerFieldMiddlewareIfExists() {}
  }
  await expect(boot(testingModule(Schedule))).rejects.toThrow('@nestjs/schedule is not supported');
  await expect(boot(testingModule(Resolvers))).rejects.toThrow('@nestjs/graphql is not supported');
});

it('refuses a scheduled method without known metadata', () => {
  const explorer = Object.create({ lookupSchedulers() {}, wrapFunctionInTryCatchBlocks: (job) => job });
  wrapScheduledJobs([explorer], (job) => job);
  expect(() => explorer.wrapFunctionInTryCatchBlocks(() => {}, {})).toThrow('metadata of a scheduled method');
});

it('refuses a module without a distance, and a provider without a settlement signal', () => {
  const modules: any = new Map([['id', { metatype: Object }]]);
  expect(() => setDistance(modules, Object, 1)).toThrow('Module.distance');
  expect(() => checkSettlementSignal({} as any)).toThrow('settlementSignal');
});
