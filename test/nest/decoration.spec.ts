import { Injectable } from '@nestjs/common';
import { DistributedLock, LockError, LockUsageError } from '../../lib/index.js';
import { failure } from '../support/async.js';
import { useRedisApps } from '../support/nest.js';

const world = useRedisApps();
const Locked = DistributedLock as any;

function errorOf(declare: () => unknown) {
  return failure((async () => declare())());
}

test.each([
  [undefined, undefined, /non-empty string, a function or a list/],
  ['', undefined, /non-empty string/],
  [{ key: 'a' }, undefined, /got an object/],
  [[], undefined, /empty/],
  ['x'.repeat(5000), undefined, /4096 bytes/],
  ['order:#{0', undefined, /not closed/],
  ['order:#{}', undefined, /argument's position/],
  ['order:#{id}', undefined, /argument's position or one of params/],
  ['order:#{0.items[0]}', undefined, /names with dots/],
  ['order:${id}', undefined, /#\{0\}/],
  ['a', 5000, /options must be an object/],
  ['a', { ttl: 5 }, /no option "ttl"/],
  ['a', { waitTime: 'soon' }, /waitTime must be/],
  ['a', { onBusy: 'ignore' }, /one of throw, skip/],
  ['a', { mode: 'semaphore' }, /needs permits/],
  ['a', { mode: 'read', fencing: true }, /sole holder/],
  ['a', { leaseTime: '1s', holdAtLeast: '2s' }, /holdAtLeast/],
])('mistake %# is reported where the class is declared, with its method', async (key, options, message) => {
  const error = await errorOf(() => {
    class Orders {
      @Locked(key, options)
      async pay() {}
    }
    return Orders;
  });
  expect(error).toBeInstanceOf(LockError);
  expect(error.message).toMatch(message);
  expect(error.stack.split('\n')[0]).toContain('Orders.pay');
});

test.each([
  ['a class', () => Locked('a')(class Orders {})],
  ['a property', () => Locked('a')({}, 'pay', undefined)],
  ['a getter', () => Locked('a')({}, 'pay', { get: () => 1 })],
])('%s cannot be decorated', (_, decorate) => {
  expect(decorate).toThrow(/works on methods/);
});

test('a synchronous generator cannot be locked, as its body runs after it has returned', async () => {
  const error = await errorOf(() => {
    class Export {
      @Locked('a')
      *rows() {
        yield 1;
      }
    }
    return Export;
  });
  expect(error.message).toMatch(/Export\.rows is a generator/);
});

describe('a synchronous method', () => {
  @Injectable()
  class Declared {
    runs = 0;

    @Locked('a')
    count(): number {
      return ++this.runs;
    }
  }

  test('stops the boot if its return type says so', async () => {
    await expect(world.boot({ providers: [Declared] })).rejects.toThrow(/Declared\.count is synchronous/);
  });

  test('throws at the call, without running, where Nest never saw the class', async () => {
    await world.boot({});
    const instance = new Declared();
    expect(() => instance.count()).toThrow(LockUsageError);
    expect(instance.runs).toBe(0);
  });

  test('with an inferred type rejects instead of giving its value, and frees the lock', async () => {
    class Inferred {
      @Locked('a')
      count() {
        return 1;
      }
    }
    await world.boot({});
    await expect(new Inferred().count()).rejects.toThrow(/Inferred\.count is synchronous/);
    expect(await world.held()).toEqual([]);
  });
});

test('a method that returns a promise needs no async', async () => {
  class Query {
    then(resolve) {
      return world.held().then(resolve);
    }
  }
  @Injectable()
  class Repository {
    @Locked('a')
    promised(): Promise<string[]> {
      return world.held();
    }

    @Locked('a')
    lazy(): Query {
      return new Query();
    }
  }
  const { app } = await world.boot({ providers: [Repository] });
  expect(await app.get(Repository).promised()).toEqual(['a']);
  expect(await app.get(Repository).lazy()).toEqual(['a']);
});

test('a lazy thenable, such as a query builder, starts inside the lock and can re-enter it', async () => {
  const { locks } = await world.boot({});
  class Repository {
    @Locked('a')
    lazy() {
      return {
        then: (...settle) => locks.withLock('a', () => world.depth('a'), { waitTime: 0 }).then(...settle),
      };
    }
  }
  expect(await new Repository().lazy()).toBe(2);
});
