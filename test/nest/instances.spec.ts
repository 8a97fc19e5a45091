import { Injectable, Scope } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { currentLock, DistributedLock, LockBusyError, LockService, LockUsageError } from '../../lib/index.js';
import { failure } from '../support/async.js';
import { useRedisApps } from '../support/nest.js';

const world = useRedisApps();

@Injectable()
class Owned {
  @DistributedLock('owned', { waitTime: 0 })
  async clientId(inside?: () => unknown) {
    await inside?.();
    return currentLock().owner.split(':')[0];
  }

  @DistributedLock('static')
  static async heldKeys() {
    return world.held();
  }
}

describe('two apps in one process', () => {
  const bootBoth = () =>
    Promise.all([world.boot({ providers: [Owned] }), world.boot({ providers: [Owned] })]);

  test('each lock through their own service', async () => {
    const [a, b] = await bootBoth();
    expect(a.locks.clientId).not.toBe(b.locks.clientId);
    expect(await a.app.get(Owned).clientId()).toBe(a.locks.clientId);
    expect(await b.app.get(Owned).clientId()).toBe(b.locks.clientId);
  });

  test("do not re-enter each other's locks", async () => {
    const [a, b] = await bootBoth();
    await expect(a.app.get(Owned).clientId(() => b.app.get(Owned).clientId())).rejects.toThrow(LockBusyError);
  });

  test('leave an instance made with new no service to choose, until one closes', async () => {
    const [a, b] = await bootBoth();
    await expect(new Owned().clientId()).rejects.toThrow(/several apps are running/);
    await a.app.close();
    expect(await new Owned().clientId()).toBe(b.locks.clientId);
  });
});

test.each([Scope.REQUEST, Scope.TRANSIENT])(
  'a subclass in scope %i gets the service of its app',
  async (scope) => {
    @Injectable({ scope })
    class Scoped extends Owned {}
    await world.boot({});
    const { app, locks } = await world.boot({ providers: [Scoped] });
    expect(await (await app.resolve(Scoped)).clientId()).toBe(locks.clientId);
  },
);

test('an override that calls its locked parent re-enters', async () => {
  @Injectable()
  class Child extends Owned {
    @DistributedLock('owned')
    override async clientId() {
      return super.clientId(async () => expect(await world.depth('owned')).toBe(2));
    }
  }
  const { app, locks } = await world.boot({ providers: [Child] });
  expect(await app.get(Child).clientId()).toBe(locks.clientId);
});

test('useFactory instances and static methods use the one running app', async () => {
  const { app, locks } = await world.boot({ providers: [{ provide: Owned, useFactory: () => new Owned() }] });
  expect(await app.get(Owned).clientId()).toBe(locks.clientId);
  expect(await Owned.heldKeys()).toEqual(['static']);
});

test('an instance made with new, with no app, gets an error that points to the test kit', async () => {
  const error = await failure(new Owned().clientId());
  expect(error).toBeInstanceOf(LockUsageError);
  expect(error.message).toMatch(/Owned\.clientId cannot be locked.*no app.*LockTestKit\(\)\.attach/);
});

const deepMock = () =>
  new Proxy(() => {}, { get: (_, name) => (name === 'then' ? undefined : deepMock()), apply: deepMock });

test.each([
  ['a plain', {}],
  ['a deep', { engine: deepMock() }],
])('%s mock of LockService is an error, not a call that silently does nothing', async (_, useValue) => {
  const module = await Test.createTestingModule({
    providers: [Owned, { provide: LockService, useValue }],
  }).compile();
  await expect(module.get(Owned).clientId()).rejects.toThrow(/is a mock.*DistributedLockTestingModule/);
});
