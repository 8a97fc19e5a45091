import { Injectable, Module } from '@nestjs/common';
import {
  DistributedLock,
  DistributedLockModule,
  LockBusyError,
  LockService,
  LockUnavailableError,
  LockUsageError,
} from '../../lib/index.js';
import { freePort, startRedis } from '../../tooling/redis/index.js';
import { failure, until } from '../support/async.js';
import { bootModule, moduleOf, useRedisApps } from '../support/nest.js';
import { keysOn } from '../support/faults.js';

const world = useRedisApps();
const bootWith = (...imports) => bootModule(moduleOf({ imports }));

async function keysWhileLocked(...imports) {
  const { app } = await bootWith(...imports);
  return app.get(LockService).withLock('a', () => keysOn(world.redis));
}

@Injectable()
class Config {
  async createDistributedLockOptions() {
    return { redis: world.redis.url, keyPrefix: 'configured:' };
  }
}

@Module({ providers: [Config], exports: [Config] })
class ConfigModule {}

@Injectable()
class Reports {
  @DistributedLock('report')
  async build() {
    return world.held();
  }
}

describe('forRoot', () => {
  test.each([
    ['a URL', () => world.redis.url],
    ['ioredis options', () => ({ host: world.redis.host, port: world.redis.port })],
    [
      'ioredis options with the port as text',
      () => ({ host: world.redis.host, port: `${world.redis.port}` }),
    ],
    ['a client', () => world.redis.client()],
  ])('connects through %s', async (_, source) => {
    expect(await keysWhileLocked(DistributedLockModule.forRoot({ redis: source() as any }))).toEqual([
      'lock:a',
    ]);
  });

  test('leaves a client that was passed in open', async () => {
    const client = world.redis.client();
    const { app } = await world.boot({}, { redis: client });
    await app.close();
    expect(await client.ping()).toBe('PONG');
  });

  test('takes every option as text from the environment', async () => {
    const env: any = {
      watchdogTimeout: ' 2m ',
      waitTime: '0',
      storeTimeout: '3000',
      shutdownTimeout: '0s',
      fencing: 'true',
      fencingRetention: '1h',
      keyPrefix: undefined,
    };
    const { locks } = await world.boot({}, env);
    const lock = await locks.acquire('a');
    expect(await world.redis.admin.pttl('lock:a')).toBeGreaterThan(100_000);
    expect(lock.fencingToken).toBeGreaterThan(0);
    await expect(locks.acquire('a')).rejects.toThrow(LockBusyError);
  });

  test("reads fencing: 'false' as false", async () => {
    const { locks } = await world.boot({}, { fencing: 'false' as any });
    expect((await locks.acquire('a')).fencingToken).toBeUndefined();
  });

  test('serves feature modules that do not import it', async () => {
    const { app } = await world.boot({ imports: [moduleOf({ providers: [Reports] })] });
    expect(await app.get(Reports).build()).toEqual(['report']);
  });

  test('with isGlobal: false serves only the module that imports it', async () => {
    const local = () => DistributedLockModule.forRoot({ redis: world.redis.url, isGlobal: false });
    const { app } = await bootModule(moduleOf({ imports: [local()], providers: [Reports] }));
    expect(await app.get(Reports).build()).toEqual(['report']);
    await expect(bootWith(local(), moduleOf({ providers: [Reports] }))).rejects.toThrow(/forRoot/);
  });
});

describe('forRootAsync', () => {
  const useFactory = (config: Config) => config.createDistributedLockOptions();

  test.each([
    ['useFactory', { imports: [ConfigModule], inject: [Config], useFactory }],
    ['useClass', { useClass: Config }],
    ['useExisting', { imports: [ConfigModule], useExisting: Config }],
  ])('takes its options from %s', async (_, options) => {
    expect(await keysWhileLocked(DistributedLockModule.forRootAsync(options))).toEqual(['configured:a']);
  });

  test.each([[{}], [undefined], [{ redis: 'redis://127.0.0.1' }]])('says what %j lacks', (options) => {
    expect(() => DistributedLockModule.forRootAsync(options as any)).toThrow(/useFactory, useClass/);
  });
});

describe('the boot stops', () => {
  test.each([
    [{ redis: undefined }, /redis must be .* it is not set/],
    [{ redis: '' }, /it is not set/],
    [{ watchdogTimeout: 'soon' }, /watchdogTimeout must be milliseconds or text .* got "soon"/],
    [{ watchdogTimeout: 30 }, /watchdogTimeout .* from 200 ms/],
    [{ waitTime: Number(undefined) }, /waitTime .* got NaN/],
    [{ fencing: 'maybe' }, /fencing must be true or false/],
    [{ ttl: 5 }, /no option "ttl".* watchdogTimeout/],
  ])('on %j', async (options, message) => {
    const error = await failure(world.boot({}, options as any));
    expect(error).toBeInstanceOf(LockUsageError);
    expect(error.message).toMatch(message);
  });

  test.each([['redis://:hunter2@127.0.0.1'], [{ redis: 'http://:hunter2@127.0.0.1' }], [undefined]])(
    'on forRoot(%j), and shows no password',
    async (options) => {
      const error = await failure(bootWith(DistributedLockModule.forRoot(options as any)));
      expect(error).toBeInstanceOf(LockUsageError);
      expect(error.stack).not.toContain('hunter2');
    },
  );

  test('when a locked provider has no module to serve it', async () => {
    await expect(bootModule(moduleOf({ providers: [Reports] }))).rejects.toThrow(
      /DistributedLockModule\.forRoot/,
    );
  });

  test('when LockService is listed as a provider', async () => {
    await expect(world.boot({ providers: [LockService] })).rejects.toThrow(/do not list it in providers/);
  });

  test('when the module is imported bare', async () => {
    await expect(bootWith(DistributedLockModule)).rejects.toThrow(/forRoot/);
  });

  test("when forRoot is imported twice, as the two services would not re-enter each other's locks", async () => {
    const feature = moduleOf({ imports: [DistributedLockModule.forRoot({ redis: world.redis.url })] });
    await expect(world.boot({ imports: [feature] })).rejects.toThrow(/more than once/);
  });
});

test('with Redis down the app boots, runs no work, and recovers by itself', async () => {
  const port = await freePort();
  const { app, locks } = await world.boot(
    { providers: [Reports] },
    { redis: `redis://127.0.0.1:${port}`, waitTime: 0, storeTimeout: 500 },
  );
  await expect(app.get(Reports).build()).rejects.toThrow(LockUnavailableError);
  const late = await startRedis({ port });
  try {
    expect(await until(() => locks.withLock('a', () => late.admin.exists('lock:a')))).toBe(1);
  } finally {
    await app.close();
    await late.stop();
  }
});

describe('a lock named like a data key', () => {
  beforeEach(() => world.redis.admin.set('report', 'cached'));

  test('does not meet it by default', async () => {
    const { app } = await world.boot({ providers: [Reports] });
    expect(await app.get(Reports).build()).toEqual(['report']);
    expect(await world.redis.admin.get('report')).toBe('cached');
  });

  test('is a clear error without a prefix, and leaves the data alone', async () => {
    const { app } = await world.boot({ providers: [Reports] }, { keyPrefix: '' });
    await expect(app.get(Reports).build()).rejects.toMatchObject({ code: 'LOCK_USAGE', key: 'report' });
    expect(await world.redis.admin.get('report')).toBe('cached');
    expect(await world.redis.admin.pttl('report')).toBe(-1);
  });
});
