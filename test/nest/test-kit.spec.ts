import { jest } from '@jest/globals';
import { Controller, Get, Injectable, Logger, Module } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import {
  currentLock,
  DistributedLock,
  DistributedLockModule,
  type Lock,
  LockBusyError,
  LockLostError,
  LockService,
  LockUnavailableError,
  WhileLeader,
} from '../../lib/index.js';
import { DistributedLockTestingModule, LockTestKit } from '../../lib/addons/testing/index.js';
import { freePort } from '../../tooling/redis/index.js';
import { closeAfterTest } from '../support/apps.js';
import { aborted, failure, sleep, track, until } from '../support/async.js';
import { moduleOf, useRedisApps } from '../support/nest.js';

const world = useRedisApps();

beforeEach(() => Logger.overrideLogger(false));
afterEach(() => void jest.useRealTimers());

@Injectable()
class Wallets {
  @DistributedLock('wallet:#{0}')
  async debit(_id: string, bank: () => unknown = () => {}) {
    await bank();
    return 'debited';
  }
}

async function compile(metadata: any = {}, options?) {
  const imports = [...(metadata.imports ?? []), DistributedLockTestingModule.forRoot(options)];
  const module = await Test.createTestingModule({ providers: [Wallets], ...metadata, imports }).compile();
  return { module: closeAfterTest(module), kit: module.get(LockTestKit), wallets: module.get(Wallets) };
}

describe.each([
  ['the testing module', (options?) => compile({}, options)],
  [
    'a class made with new',
    async (options?) => {
      const kit = closeAfterTest(new LockTestKit(options));
      return { kit, wallets: kit.attach(new Wallets()) };
    },
  ],
])('%s', (_, setUp) => {
  test('records the keys that were taken', async () => {
    const { kit, wallets } = await setUp();
    expect(await wallets.debit('a', () => wallets.debit('b'))).toBe('debited');
    await kit.locks.acquire(['y', 'x']);
    expect(kit.taken).toEqual(['wallet:a', 'wallet:b', 'x', 'y']);
  });

  test('makes a key busy', async () => {
    const { kit, wallets } = await setUp({ waitTime: 0 });
    const free = kit.makeBusy('wallet:a');
    await expect(wallets.debit('a')).rejects.toThrow(LockBusyError);
    expect(kit.taken).toEqual([]);
    free();
    expect(await wallets.debit('a')).toBe('debited');
  });

  test('wakes a waiter when the busy key is freed', async () => {
    const { kit, wallets } = await setUp();
    const free = kit.makeBusy('wallet:a');
    const debit = track(wallets.debit('a'));
    await sleep(20);
    expect(debit.settled).toBe(false);
    free();
    expect(await debit).toBe('debited');
  });

  test('loses a held lock', async () => {
    const { kit, wallets } = await setUp();
    await expect(wallets.debit('a', () => kit.lose('wallet:a'))).rejects.toThrow(LockLostError);
    const bank = () => (kit.lose('wallet:a'), currentLock().signal.throwIfAborted());
    expect(await failure(wallets.debit('a', bank))).toMatchObject({ reason: 'removed', result: undefined });
    expect(await wallets.debit('a')).toBe('debited');
  });

  test('makes the store unavailable', async () => {
    const { kit, wallets } = await setUp();
    const restore = kit.makeUnavailable();
    await expect(wallets.debit('a')).rejects.toThrow(LockUnavailableError);
    restore();
    expect(await wallets.debit('a')).toBe('debited');
  });

  describe('under fake timers', () => {
    beforeEach(() => void jest.useFakeTimers());

    test('a free lock needs no time to pass', async () => {
      const { wallets } = await setUp();
      expect(await Promise.all([wallets.debit('a'), wallets.debit('a')])).toEqual(['debited', 'debited']);
    });

    test('a wait ends at waitTime', async () => {
      const { kit, wallets } = await setUp();
      kit.makeBusy('wallet:a');
      const debit = track(wallets.debit('a'));
      await jest.advanceTimersByTimeAsync(29_999);
      expect(debit.settled).toBe(false);
      await jest.advanceTimersByTimeAsync(10);
      await expect(debit).rejects.toThrow(LockBusyError);
    });

    test.each(['advanceTimersByTimeAsync', 'advanceTimersByTime'])(
      'with %s a lease expires and the watchdog renews',
      async (advance) => {
        const { kit } = await setUp();
        const leased = await kit.locks.acquire('a', { leaseTime: '50s' });
        const renewed = await kit.locks.acquire('b');
        await jest[advance](45_000);
        expect([leased.held, renewed.held]).toEqual([true, true]);
        await jest[advance](45_000);
        expect([leased.held, renewed.held]).toEqual([false, true]);
      },
    );

    test('runAllTimersAsync runs timed work to its end', async () => {
      const { wallets } = await setUp();
      const debit = wallets.debit('a', () => new Promise((resolve) => setTimeout(resolve, 40_000)));
      await jest.runAllTimersAsync();
      expect(await debit).toBe('debited');
    });

    test('an outage longer than the lease loses the lock', async () => {
      const { kit } = await setUp();
      const { signal } = await kit.locks.acquire('a');
      kit.makeUnavailable();
      await jest.advanceTimersByTimeAsync(30_000);
      expect(signal.reason).toMatchObject({ reason: 'not-renewed' });
    });
  });
});

test('a kit that has run on real timers goes on under fake ones, and back', async () => {
  const { kit, wallets } = await compile({}, { waitTime: 50 });
  kit.makeBusy('wallet:a');
  await expect(wallets.debit('a')).rejects.toThrow(LockBusyError);
  jest.useFakeTimers();
  const debit = failure(wallets.debit('a'));
  await jest.advanceTimersByTimeAsync(60);
  expect(await debit).toBeInstanceOf(LockBusyError);
  await failure(wallets.debit('b', () => kit.lose('wallet:b')));
  jest.useRealTimers();
  await expect(wallets.debit('a')).rejects.toThrow(LockBusyError);
});

test('a kit with safeFailover does not pause', async () => {
  const kit = closeAfterTest(new LockTestKit({ safeFailover: true }));
  expect(await kit.locks.tryAcquire('a')).not.toBeNull();
});

test('makeBusy takes a mode', async () => {
  const kit = closeAfterTest(new LockTestKit());
  kit.makeBusy('a', { mode: 'read' });
  expect(await kit.locks.tryAcquire('a')).toBeNull();
  expect(await kit.locks.tryAcquire('a', { mode: 'read' })).not.toBeNull();
});

test('a mistaken key in lose or makeBusy is an error', async () => {
  const { kit } = await compile();
  expect(() => kit.lose('a')).toThrow(/nobody holding/);
  await kit.locks.acquire('a');
  expect(() => kit.makeBusy('a')).toThrow(/held already/);
});

describe('beside a whole AppModule', () => {
  @Controller()
  class Shop {
    terms = 0;

    constructor(private readonly wallets: Wallets) {}

    @Get()
    debit() {
      return this.wallets.debit('a');
    }

    @WhileLeader('relay')
    async relay(lock: Lock) {
      this.terms++;
      await aborted(lock.signal);
    }
  }

  function appModule(locking) {
    @Module({ imports: [locking], controllers: [Shop], providers: [Wallets] })
    class AppModule {}
    return AppModule;
  }

  test.each([
    ['forRoot', (options) => DistributedLockModule.forRoot(options)],
    ['forRoot without a URL', (options) => DistributedLockModule.forRoot({ ...options, redis: undefined })],
    [
      'forRoot with isGlobal: false',
      (options) => DistributedLockModule.forRoot({ ...options, isGlobal: false }),
    ],
    ['forRootAsync', (options) => DistributedLockModule.forRootAsync({ useFactory: async () => options })],
  ])('it stands in for %s, with its options, and Redis sees nothing', async (_, locking) => {
    const connections = async () =>
      /total_connections_received:(\d+)/.exec(await world.redis.admin.info())![1];
    const before = await connections();
    const AppModule = appModule(locking({ redis: world.redis.url, waitTime: 0 }));
    const module = await Test.createTestingModule({
      imports: [AppModule, DistributedLockTestingModule.forRoot()],
    }).compile();
    const app = closeAfterTest(module.createNestApplication());
    await app.listen(0, '127.0.0.1');
    const kit = app.get(LockTestKit);
    const status = async () => (await fetch(await app.getUrl())).status;

    await until(() => app.get(Shop).terms);
    expect(await status()).toBe(200);
    kit.makeBusy('wallet:a');
    expect(await status()).toBe(409);
    await expect(kit.replica().acquire('wallet:a')).rejects.toThrow(LockBusyError);
    expect(kit.locks.engine.calls.size).toBe(0);
    kit.makeUnavailable();
    expect(await status()).toBe(503);
    expect(kit.taken).toEqual(['relay', 'wallet:a']);
    expect(app.get(LockService)).toBe(kit.locks);
    expect(await connections()).toBe(before);
  });

  test("the application's bad options still stop the boot", async () => {
    const imports = [appModule(DistributedLockModule.forRoot({ redis: undefined, waitTime: 'soon' }))];
    await expect(compile({ imports }, { waitTime: 0 })).rejects.toThrow(/waitTime must be/);
  });
});

describe('the real module never falls back to memory', () => {
  test('while a kit is in use in the same process', async () => {
    await compile();
    const redis = `redis://127.0.0.1:${await freePort()}`;
    const { app } = await world.boot({ providers: [Wallets] }, { redis, waitTime: 0, storeTimeout: 200 });
    await expect(app.get(Wallets).debit('a')).rejects.toThrow(LockUnavailableError);
  });

  test('under an automocker', async () => {
    const imports = [moduleOf({ imports: [DistributedLockModule.forRoot({ redis: world.redis.url })] })];
    const module = await Test.createTestingModule({ imports })
      .useMocker(() => jest.fn(() => ({})))
      .compile();
    expect(await closeAfterTest(module).get(LockService).withLock('a', world.held)).toEqual(['a']);
  });
});
