import { inspect } from 'node:util';
import { Controller, Get, Logger } from '@nestjs/common';
import { currentLock, DistributedLock, LockKeyError, type LockService } from '../../lib/index.js';
import { LockTestKit } from '../../lib/addons/testing/index.js';
import { recordingLogger } from '../support/apps.js';
import { failure } from '../support/async.js';
import { errorsIn, useRedisApps } from '../support/nest.js';

const world = useRedisApps();
const warningsIn = (logs: string[]) => logs.filter((line) => /^warn: (The key|One thing)/.test(line));

function ordersWith(key) {
  class Orders {
    @DistributedLock(key)
    async pay(..._args: unknown[]) {
      return currentLock().key;
    }
  }
  return new Orders();
}

/** Prints as Mongoose's documents do. test/transports tries the real ones. */
class Customer {
  _id = 'c1';
  balance = 5;
  toString() {
    return inspect({ ...this });
  }
}

class Entity {
  id = 1;
  toString() {
    return JSON.stringify(this);
  }
}

describe('in an app', () => {
  let locks: LockService, logs: string[];
  beforeEach(async () => void ({ locks, logs } = await world.boot({})));

  test.each([
    [`job:${{}}`, /object in place/],
    [`job:${Promise.resolve()}`, /await a promise/],
    ['order:#{0}', /nothing fills/],
    ['order:#{params.id}', /nothing fills/],
    ['order:${id}', /nothing fills/],
    [`order:${() => 1}`, /function/],
    ['order:(id) => id', /function/],
    ['order:id(){return 1}', /function/],
    [`order:${Date.now}`, /function/],
  ])('%j is refused from a call, in a list and from a key function', async (key, problem) => {
    for (const call of [
      locks.withLock(key, () => {}),
      locks.acquire(['a', key]),
      ordersWith(() => key).pay(),
    ]) {
      const error = await failure(call);
      expect([error.code, error.message]).toEqual(['LOCK_KEY', expect.stringMatching(problem)]);
    }
    expect([await world.held(), await locks.inspect(key)]).toEqual([[], null]);
  });

  test("a placeholder's value is text, unless it is an object's", async () => {
    const orders = ordersWith('order:#{0}');
    for (const id of ['#{0}', '${id}', '() => 1']) expect(await orders.pay(id)).toBe(`order:${id}`);
    await expect(orders.pay(`${{}}`)).rejects.toThrow(LockKeyError);
  });

  test.each([
    [`customer:${new Customer()}`, /_id/],
    [`day:${new Date(0)}`, /toISOString/],
    ['order:1\n', /white space/],
  ])('%j keeps its text, with one warning for a call and one for a key function', async (key, problem) => {
    const orders = ordersWith(() => key);
    for (let i = 0; i < 2; i++) {
      expect(await locks.withLock(key, () => world.held())).toEqual([key]);
      expect(await orders.pay()).toBe(key);
    }
    expect(warningsIn(logs)).toEqual([expect.stringMatching(problem), expect.stringMatching(problem)]);
  });

  test('each key of a list is looked at', async () => {
    await (await locks.acquire(['a', 'w:1 '])).release();
    expect(warningsIn(logs)).toEqual([expect.stringContaining('w:1 ')]);
  });

  test('a value that prints its fields keeps its text, with one warning', async () => {
    const orders = ordersWith('order:#{0}');
    for (let i = 0; i < 2; i++) expect(await orders.pay(new Entity())).toBe('order:{"id":1}');
    expect(warningsIn(logs)).toEqual([expect.stringMatching(/prints its fields/)]);
  });

  test('keys that are right get no warning', async () => {
    const keys = ['annulled:1', 'post:fix-null-names', 'ip:::1', 'ip:fe80::', 'App::Job', 'USD=>EUR', 'a b'];
    await locks.withLock(
      [...keys, 'order:#1', 'ids:[1,2]', 'undefined:1', 'f(x)', new Date(0).toISOString()],
      () => {},
    );
    const templates = ['{user}:#{0}', '{user:#{0}}:cart', '{#{0}}', 'chat:#general', 'pr:#42', 'pr:##{0}'];
    for (const template of [...templates, '#{0}:#{0}', 'App::Job', '100%safe'])
      await ordersWith(template).pay(1);
    await ordersWith('#{0}').pay(Number.MAX_SAFE_INTEGER);
    expect(warningsIn(logs)).toEqual([]);
  });

  test('a document is refused, and the error points to its id', async () => {
    const error = await failure(ordersWith('c:#{0.customer}').pay({ customer: new Customer() }));
    expect(error).toBeInstanceOf(LockKeyError);
    expect(error.message).toContain('#{0.customer._id}');
    expect(error.message).not.toContain('balance');
  });

  test('a document whose toString gives its id keeps its key', async () => {
    const customer = Object.assign(new Customer(), { $__: {}, toString: () => 'c1' });
    expect(await ordersWith('c:#{0}').pay(customer)).toBe('c:c1');
    expect(warningsIn(logs)).toEqual([]);
  });
});

test("a document in a request is the application's mistake, and is logged", async () => {
  @Controller()
  class Profile {
    @Get()
    @DistributedLock('c:#{user}')
    async show() {}
  }
  const prepare = (app) => app.use((request, _, next) => ((request.user = new Customer()), next()));
  const { get, logs } = await world.serve('express', { controllers: [Profile] }, { prepare });
  expect((await get('/')).status).toBe(500);
  expect(errorsIn(logs)).toEqual([expect.stringContaining('#{user._id}')]);
});

test('the test kit warns too', async () => {
  const logger = recordingLogger();
  Logger.overrideLogger(logger);
  await new LockTestKit().attach(ordersWith('order:#{0}')).pay(new Entity());
  expect(warningsIn(logger.lines)).toHaveLength(1);
});
