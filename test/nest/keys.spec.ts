import { currentLock, DistributedLock, LockKeyError, LockUsageError } from '../../lib/index.js';
import { failure } from '../support/async.js';
import { useRedisApps } from '../support/nest.js';

const world = useRedisApps();
let runs: number;

beforeEach(async () => {
  runs = 0;
  await world.boot({});
});

function keysFor(key, ...args: unknown[]) {
  class Orders {
    tenant = 'acme';

    @DistributedLock(key)
    async pay(..._args: unknown[]) {
      runs++;
      expect(await world.held()).toEqual(currentLock().keys);
      return currentLock().keys;
    }
  }
  return new Orders().pay(...args);
}

class ObjectId {
  toString() {
    return '65f0c0ffee';
  }
}

test.each([
  ['stock', [], ['stock']],
  ['order:#{0}', ['a b'], ['order:a b']],
  ['order:#{0}', [0], ['order:0']],
  ['order:#{0}', [false], ['order:false']],
  ['order:#{0}', [2n ** 64n], ['order:18446744073709551616']],
  ['order:#{0}', [new Date(0)], ['order:1970-01-01T00:00:00.000Z']],
  ['order:#{0}', [new ObjectId()], ['order:65f0c0ffee']],
  ['order:#{0}', ['#{1}$&', 'x'], ['order:#{1}$&']],
  ['#{ 1.customer.id }/#{0.0}', [['x'], { customer: { id: 7 } }], ['7/x']],
  ['{user:#{0}}:cart', [5], ['{user:5}:cart']],
  [
    ['w:#{0}', 'w:#{1}'],
    ['b', 'a'],
    ['w:a', 'w:b'],
  ],
  [['w:#{0}', 'w:#{1}'], ['a', 'a'], ['w:a']],
  [(id) => `f:${id}`, ['#{id}'], ['f:#{id}']],
  [['all', (ids) => ids], [['y', 'x']], ['all', 'x', 'y']],
])('key %# (%p) locks the text that it stands for', async (key, args, expected) => {
  expect(await keysFor(key, ...args)).toEqual(expected);
});

test('a key function is called on the instance', async () => {
  expect(
    await keysFor(function (this: any) {
      return this.tenant;
    }),
  ).toEqual(['acme']);
});

test.each([
  ['undefined', undefined],
  ['null', null],
  ['empty text', ''],
  ['NaN', NaN],
  ['a plain object', {}],
  ['an object with a toString of its own', { toString: () => 'x' }],
  ['an instance without toString', new (class Dto {})()],
  ['a Map', new Map()],
  ['a promise', Promise.resolve(1)],
  ['an array', [1]],
  ['an invalid Date', new Date(NaN)],
  ['a symbol', Symbol('id')],
])('%s in a placeholder is a LockKeyError, and nothing runs', async (_, id) => {
  const error = await failure(keysFor('order:#{0.id}', { id }));
  expect(error).toBeInstanceOf(LockKeyError);
  expect(error.message).toContain('#{0.id} of Orders.pay');
  expect(runs).toBe(0);
});

test.each([
  ['nothing', () => undefined],
  ['a number', () => 5],
  ['an empty list', () => []],
  ['a promise', async () => 'a'],
  ['too long a key', () => 'x'.repeat(5000)],
])('a key function that returns %s is a LockKeyError naming the method', async (_, key) => {
  const error = await failure(keysFor(key));
  expect(error).toBeInstanceOf(LockKeyError);
  expect(error.message).toContain('Orders.pay');
  expect(runs).toBe(0);
});

test("a key function's own error passes through", async () => {
  const own = new RangeError('no such tenant');
  const key = () => {
    throw own;
  };
  expect(await failure(keysFor(key))).toBe(own);
});

test('a request placeholder without a request is a LockUsageError', async () => {
  const error = await failure(keysFor('order:#{params.id}'));
  expect(error).toBeInstanceOf(LockUsageError);
  expect(error.message).toContain('no HTTP request');
});
