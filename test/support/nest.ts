import { createRequire } from 'node:module';
import { jest } from '@jest/globals';
import { Module, type ModuleMetadata } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { startRedis } from '../../tooling/redis/index.js';
import { DistributedLockModule, type DistributedLockModuleOptions, LockService } from '../../lib/index.js';
import { closeAfterTest, recordingLogger, startLocks } from './apps.js';

type Options = Partial<DistributedLockModuleOptions>;

const ADAPTERS = {
  express: async () => new (await import('@nestjs/platform-express')).ExpressAdapter(),
  fastify: async (options?) => {
    // Fastify's middleware plugin requires this ES module, which jest can only import before Node 24.9.
    const plugin = createRequire(import.meta.url).resolve('@fastify/middie');
    const path = createRequire(plugin).resolve('path-to-regexp');
    const imported = await import(path);
    jest.doMock(path, () => imported);
    return new (await import('@nestjs/platform-fastify')).FastifyAdapter(options);
  },
};

export type Platform = keyof typeof ADAPTERS;
export const PLATFORMS = Object.keys(ADAPTERS) as Platform[];

export function moduleOf(metadata: ModuleMetadata, base: any = class {}) {
  @Module(metadata)
  class AppModule extends base {}
  return AppModule;
}

/** An application without a server, from exactly the given module. */
export async function bootModule(module) {
  const logger = recordingLogger();
  const app = await NestFactory.createApplicationContext(module, { logger, abortOnError: false });
  return { app: closeAfterTest(app), logs: logger.lines };
}

/** One Redis for the spec file, emptied before each test, and applications that use it. */
export function useRedisApps() {
  let redis: Awaited<ReturnType<typeof startRedis>>;
  beforeAll(async () => void (redis = await startRedis()));
  beforeEach(() => redis.admin.flushall());
  afterAll(() => redis.stop());

  const rootModule = (metadata: ModuleMetadata, options: Options = {}, base?) => {
    const locking = DistributedLockModule.forRoot({ redis: redis.url, shutdownTimeout: 0, ...options });
    return moduleOf({ ...metadata, imports: [locking, ...(metadata.imports ?? [])] }, base);
  };

  return {
    get redis() {
      return redis;
    },
    rootModule,
    /** The lock keys in Redis, without the prefix. */
    held: async () => (await redis.admin.keys('lock:*')).map((key) => key.slice('lock:'.length)).sort(),
    /** The hold count of a key's only holder. */
    depth: async (key: string) => Number((await redis.admin.hvals(`lock:${key}`))[0] ?? 0),
    /** The service of another replica. */
    rival: () => startLocks({ redis: redis.url }),

    async boot(metadata: ModuleMetadata, options?: Options) {
      const booted = await bootModule(rootModule(metadata, options));
      return { ...booted, locks: booted.app.get(LockService) };
    },

    async serve(
      platform: Platform,
      metadata: ModuleMetadata,
      { options, base, prepare, adapterOptions }: any = {},
    ) {
      const logger = recordingLogger();
      const module = rootModule(metadata, options, base);
      const app = await NestFactory.create(module, await ADAPTERS[platform](adapterOptions), {
        logger,
        abortOnError: false,
      });
      closeAfterTest(app);
      // fetch keeps spare connections, which would delay the close by seconds.
      closeAfterTest({ close: async () => app.getHttpServer().closeAllConnections() });
      await prepare?.(app);
      await app.listen(0, '127.0.0.1');
      const url = await app.getUrl();
      return { app, url, locks: app.get(LockService), logs: logger.lines, ...clientOf(url) };
    },
  };
}

function clientOf(url: string) {
  const send = async (path: string, init: RequestInit) => {
    const response = await fetch(url + path, { ...init, headers: { connection: 'close', ...init.headers } });
    const text = await response.text();
    const isJson = response.headers.get('content-type')?.includes('json');
    return {
      status: response.status,
      headers: response.headers,
      text,
      body: isJson ? JSON.parse(text) : text,
    };
  };
  return {
    get: (path: string, init: RequestInit = {}) => send(path, init),
    post: (path: string, body: unknown = {}, headers = {}) =>
      send(path, {
        method: 'POST',
        body: JSON.stringify(body),
        headers: { 'content-type': 'application/json', ...headers },
      }),
  };
}

export function errorsIn(logs: string[]) {
  return logs.filter((line) => line.startsWith('error'));
}
