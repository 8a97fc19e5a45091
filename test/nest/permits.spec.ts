import { Controller, Get, Injectable, ParseIntPipe, Query } from '@nestjs/common';
import { DistributedLock, LockUsageError } from '../../lib/index.js';
import { LockTestKit } from '../../lib/addons/testing/index.js';
import { closeAfterTest } from '../support/apps.js';
import { failure, gate, until } from '../support/async.js';
import { useRedisApps } from '../support/nest.js';

const world = useRedisApps();

function exportsClass(options = {}) {
  @Injectable()
  class Exports {
    plans: Record<string, any> = { small: 1, large: '3' };
    running = 0;

    @DistributedLock('export:#{0}', {
      mode: 'semaphore',
      waitTime: 0,
      permits(this: Exports, tenant: string) {
        return this.plans[tenant];
      },
      ...options,
    })
    async run(_tenant: string, work?: () => unknown) {
      this.running++;
      await work?.();
    }
  }
  return Exports;
}

const onKit = (options?) => closeAfterTest(new LockTestKit()).attach(new (exportsClass(options))());

async function onRedis() {
  const Exports = exportsClass();
  return (await world.boot({ providers: [Exports] })).app.get(Exports);
}

test.each([
  ['Redis', onRedis],
  ['the test kit', async () => onKit()],
])('each tenant has its own limit, which may change under running calls, on %s', async (_, start) => {
  const exports = await start();
  const done = gate();
  const calls = ['small', 'large', 'large', 'large'].map((tenant) => exports.run(tenant, () => done.opened));
  await until(() => exports.running === 4);
  for (const tenant of ['small', 'large'])
    expect(await failure(exports.run(tenant))).toMatchObject({ code: 'LOCK_BUSY' });

  exports.plans = { small: 2, large: 1 };
  await exports.run('small');
  expect(await failure(exports.run('large'))).toMatchObject({ code: 'LOCK_BUSY' });
  done.open();
  await Promise.all(calls);
  await exports.run('large', () => ((exports.plans.large = 5), exports.run('large')));
});

test('on a route with a fixed key, it gets what the pipes have made', async () => {
  const given: unknown[] = [];
  @Controller()
  class Reports {
    @Get()
    @DistributedLock('report', { mode: 'semaphore', permits: (seats) => (given.push(seats), seats) })
    async build(@Query('seats', ParseIntPipe) _seats: number) {
      return world.held();
    }
  }
  const { get } = await world.serve('express', { controllers: [Reports] });
  expect([(await get('/?seats=2')).body, given]).toEqual([['report'], [2]]);
});

test.each([
  [() => 0, 'a whole number of 1 or more; got 0'],
  [() => 1.5, 'a whole number of 1 or more; got 1.5'],
  [() => undefined, 'a whole number of 1 or more; got undefined'],
  [() => 'many', 'a whole number of 1 or more; got "many"'],
  [() => Promise.reject(new Error('Late')), 'a whole number of 1 or more; got a promise'],
  [() => 1, "at least the call's weight of 2; got 1"],
])('refuses the result of %s', async (permits, text) => {
  const exports = onKit({ permits, weight: 2 });
  const error = await failure(exports.run('a'));
  expect(error).toBeInstanceOf(LockUsageError);
  expect([error.message, exports.running]).toEqual([
    `The option permits of Exports.run must return ${text}`,
    0,
  ]);
});

test("the function's own error reaches the caller", async () => {
  const error = new Error('No such plan');
  const permits = () => {
    throw error;
  };
  expect(await failure(onKit({ permits }).run('a'))).toBe(error);
});

test.each([
  [{ strictPermits: true }, 'takes no strictPermits: true'],
  [{ mode: 'fair' }, "permits needs mode 'semaphore'"],
  [{ weight: 1001 }, 'above 1000'],
])('refuses %j when the class is loaded', (options, text) => {
  expect(() => exportsClass(options)).toThrow(text);
});
