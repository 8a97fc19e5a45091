import { AsyncLocalStorage } from 'node:async_hooks';
import { inspect } from 'node:util';
import { jest } from '@jest/globals';
import { Controller, Injectable, Param, Post, UseInterceptors } from '@nestjs/common';
import { of, race } from 'rxjs';
import { currentScope, DistributedLock, LockScope, LockUsageError } from '../../lib/index.js';
import { LockTestKit } from '../../lib/addons/testing/index.js';
import { closeAfterTest } from '../support/apps.js';
import { failure, gate, sleep, track, until } from '../support/async.js';
import { times } from '../support/faults.js';
import { errorsIn, PLATFORMS, useRedisApps } from '../support/nest.js';

const world = useRedisApps();
const warningsIn = (logs: string[]) => logs.filter((line) => line.startsWith('warn'));

/** Writes become visible at the commit, which takes a moment. */
const open = new AsyncLocalStorage<(() => void)[]>();
const inTransaction = () => open.getStore() !== undefined;
async function transaction(work: () => unknown) {
  const writes: (() => void)[] = [];
  await open.run(writes, work);
  await sleep(1);
  for (const write of writes) write();
}

@Injectable()
class Wallets {
  balance = 0;

  @DistributedLock('wallet:#{0}')
  async credit(_id: number) {
    const { balance } = this;
    open.getStore()!.push(() => (this.balance = balance + 1));
  }

  @LockScope()
  async checkout(id: number, beforeCommit = () => {}) {
    await transaction(() => this.credit(id).then(beforeCommit));
    return id;
  }
}

describe('@LockScope', () => {
  it('keeps a lock until the commit', async () => {
    const { app, logs } = await world.boot({ providers: [Wallets] }, { inTransaction });
    const wallets = app.get(Wallets);
    await Promise.all(times(100, () => wallets.checkout(1)));
    expect([wallets.balance, await world.held(), warningsIn(logs)]).toEqual([100, [], []]);
  });

  it.each(PLATFORMS)(
    "goes in any order with a route's decorators and covers its lock, on %s",
    async (platform) => {
      const check = async (id: string) => {
        await locks.forceRelease(`order:${id}`);
        seen.push(currentScope().signal.aborted);
      };
      @Controller()
      class Orders {
        @LockScope()
        @Post('above/:id')
        @DistributedLock('order:#{params.id}')
        above(@Param('id') id: string) {
          return check(id);
        }

        @Post('below/:id')
        @DistributedLock('order:#{params.id}')
        @LockScope()
        async below(@Param('id') id: string) {
          return { id, held: await world.held() };
        }
      }
      const seen: boolean[] = [];
      const { post, locks } = await world.serve(platform, { controllers: [Orders] });
      expect([(await post('/above/1')).body.code, seen]).toEqual(['LOCK_LOST', [true]]);
      expect((await post('/below/2')).body).toEqual({ id: '2', held: ['order:2'] });
      expect([Orders.prototype.above.name, Orders.prototype.above.length]).toEqual(['above', 1]);
    },
  );

  it("keeps a route's lock until the commit, though an interceptor has given up on the handler", async () => {
    const [started, timedOut, finish, returned, commit] = [gate(), gate<string>(), gate(), gate(), gate()];
    const Transactional = (): MethodDecorator => (_target, _name, descriptor: PropertyDescriptor) => {
      const method = descriptor.value;
      descriptor.value = new Proxy(method, {
        apply: (_, self, args) =>
          method
            .apply(self, args)
            .then(returned.open)
            .then(() => commit.opened),
      });
      for (const key of Reflect.getOwnMetadataKeys(method))
        Reflect.defineMetadata(key, Reflect.getOwnMetadata(key, method), descriptor.value);
    };
    @Controller()
    @UseInterceptors({ intercept: (_, next) => race(next.handle(), timedOut.opened) })
    class Orders {
      @Post()
      @LockScope()
      @Transactional()
      @DistributedLock('orders')
      async place() {
        started.open();
        await finish.opened;
      }
    }
    const { post } = await world.serve('express', { controllers: [Orders] });
    const response = post('/');
    await started.opened;
    timedOut.open('too slow');
    expect((await response).text).toBe('too slow');
    finish.open();
    await returned.opened;
    expect(await world.held()).toEqual(['orders']);
    commit.open();
    await until(async () => (await world.held()).length === 0);
  });

  it('refuses what it cannot cover', async () => {
    const { locks } = await world.boot({});
    const decorate = (descriptor) => () => LockScope()(Wallets.prototype, 'pay', descriptor);
    expect(decorate({ value: async function* () {} })).toThrow('Wallets.pay is a generator');
    expect(decorate(undefined)).toThrow('works on methods');
    expect(() => (LockScope as any)({ waitTime: 1 })).toThrow('Write @LockScope()');
    await expect(locks.scope(Promise.resolve() as any)).rejects.toThrow('must be a function');
    await expect(locks.scope(() => of(1))).rejects.toThrow('lastValueFrom');
    expect(currentScope).toThrow(LockUsageError);
  });
});

describe('a scope', () => {
  it('prints small, is over after its end, and survives a listener that throws', async () => {
    const { locks, logs } = await world.boot({});
    const ended = await locks.scope(async (scope) => {
      await locks.withLock('a', () => {});
      expect([JSON.stringify(scope), inspect(scope)]).toEqual([
        '{"keys":["a"],"held":true}',
        "{ keys: [ 'a' ], held: true }",
      ]);
      return scope;
    });
    expect(ended.assertHeld).toThrow('released');
    expect(ended.signal.aborted).toBe(false);

    const lose = async ({ signal }) => {
      signal.addEventListener('abort', () => JSON.parse('{'));
      await locks.withLock('a', () => {});
      await locks.forceRelease('a');
    };
    expect((await failure(locks.scope(lose))).code).toBe('LOCK_LOST');
    expect(errorsIn(logs).join()).toContain("A listener of a lock's signal failed");
  });

  it('leaves a stream its lock until that ends', async () => {
    const { locks } = await world.boot({});
    async function* rows() {
      yield await world.held();
    }
    const read: unknown[] = [];
    for await (const row of await locks.scope(() => locks.withLock('a', rows, { holdStream: true })))
      read.push(row);
    expect(read).toEqual([['a']]);
    await until(async () => (await world.held()).length === 0);
  });

  it('may take more locks during shutdown, which waits for it', async () => {
    const { app, locks } = await world.boot({}, { shutdownTimeout: '30s' });
    const [has, closing] = [gate(), gate()];
    const scope = locks.scope(async () => {
      await locks.withLock('a', () => {});
      has.open();
      await closing.opened;
      return locks.withLock('b', () => world.held());
    });
    await has.opened;
    const closed = track(app.close());
    await until(() => locks.engine.calls.phase === 'closing');
    closing.open();
    expect(await scope).toEqual(['a', 'b']);
    await closed;
    expect(await world.held()).toEqual([]);
  });
});

describe('inTransaction', () => {
  it('warns once for each name of a lock that is released in a transaction', async () => {
    const { app, locks, logs } = await world.boot({ providers: [Wallets] }, { inTransaction });
    for (const id of [1, 2]) {
      await transaction(() => app.get(Wallets).credit(id));
      await transaction(() => locks.scope(() => locks.withLock(`cart:${id}`, () => {}, { name: 'cart' })));
      const lock = await locks.scope(() => locks.acquire(`report:${id}`, { name: 'report' }));
      await transaction(() => lock.release());
    }
    expect(warningsIn(logs)).toEqual(
      ['wallet:#{0}', 'cart', 'report'].map((name) => expect.stringContaining(`Lock "${name}" was released`)),
    );
    expect(warningsIn(logs)[0]).toContain('@LockScope()');
  });

  it('does not warn when a lock or a scope is around the transaction', async () => {
    const { app, locks, logs } = await world.boot({ providers: [Wallets] }, { inTransaction });
    const credit = () => app.get(Wallets).credit(1);
    await locks.withLock('wallet:1', () => transaction(credit));
    await locks.withLock('wallet:1', () => transaction(() => locks.scope(credit)));
    await locks.scope(() => transaction(() => locks.scope(credit)));
    expect(warningsIn(logs)).toEqual([]);
  });

  it.each([
    [() => JSON.parse('{'), 'The inTransaction option failed'],
    [async () => false, 'gave a promise'],
  ])('harms no lock if it is broken', async (broken: any, line) => {
    const { locks, logs } = await world.boot({}, { inTransaction: broken });
    expect([await locks.withLock('a', () => 1), await world.held()]).toEqual([1, []]);
    expect(logs.join()).toContain(line);
  });

  it('must be a function', () => {
    expect(() => new LockTestKit({ inTransaction: true as any })).toThrow('inTransaction must be a function');
  });
});

describe('the test kit', () => {
  afterEach(() => void jest.useRealTimers());

  it('lets a scope bypass a new key in an outage, but never one that it keeps', async () => {
    const kit = closeAfterTest(new LockTestKit());
    const take = (key) => kit.locks.withLock(key, ({ held }) => held, { onUnavailable: 'run', waitTime: 0 });
    await kit.locks.scope(async () => {
      await take('kept');
      const restore = kit.makeUnavailable();
      expect([await take('new'), (await failure(take('kept'))).code]).toEqual([false, 'LOCK_UNAVAILABLE']);
      restore();
      expect([await take('new'), await take('kept')]).toEqual([true, true]);
    });
  });

  it('keeps, renews and loses the locks of a scope, under fake timers too', async () => {
    const kit = closeAfterTest(new LockTestKit());
    const wallets = kit.attach(new Wallets());
    const error = await failure(wallets.checkout(1, () => kit.lose('wallet:1')));
    expect([error.code, error.result, kit.taken]).toEqual(['LOCK_LOST', 1, ['wallet:1']]);

    jest.useFakeTimers();
    const { locks } = new LockTestKit();
    await locks.scope(async () => {
      await locks.withLock('a', () => {});
      await jest.advanceTimersByTimeAsync(100_000);
      expect(await locks.inspect('a')).not.toBeNull();
    });
    expect(await locks.inspect('a')).toBeNull();
  });
});
