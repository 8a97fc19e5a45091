// Spellings that a handler or a database takes for one id exclude each other.
import { Body, Controller, Param, ParseIntPipe, Post } from '@nestjs/common';
import { currentLock, DistributedLock, type LockEvent } from '../../lib/index.js';
import { failure, gate, sleep, until } from '../support/async.js';
import { PLATFORMS, useRedisApps } from '../support/nest.js';
import { useEachStore } from '../support/stores.js';

const UUID = 'a3bb189e-8bf9-3888-9912-ace4e6543002';
const OBJECT_ID = '65f0c0ffee65f0c0ffee65f0';
const [SMALL, CAPITAL] = [`order:${UUID}`, `order:${UUID.toUpperCase()}`];

class Orders {
  @DistributedLock('order:#{0}', { onBusy: 'skip', reentrant: false })
  async pay(_id: unknown, work: () => unknown = () => 'ran') {
    return work();
  }
}

useEachStore((boot) => {
  test.each([
    [UUID, UUID.toUpperCase()],
    [UUID.replace('a', 'A'), UUID.toUpperCase()],
    [OBJECT_ID, OBJECT_ID.toUpperCase()],
    ...['01', '+1', '1.0', ' 1', '1e0', '0x1'].map((spelling) => [1, spelling]),
    ['-0', '00'],
  ])('%j and %j are one lock', async (one, other) => {
    const orders = (await boot({ providers: [Orders] })).app.get(Orders);
    expect(await orders.pay(one, () => orders.pay(other))).toBeUndefined();
    expect(await orders.pay(other, () => orders.pay(one))).toBeUndefined();
  });

  test.each([
    ['abc', 'ABC'],
    ['9007199254740993', '9007199254740992'],
    ['1.5', '1'],
    [' ', '0'],
  ])('%j and %j are two', async (one, other) => {
    const orders = (await boot({ providers: [Orders] })).app.get(Orders);
    expect(await orders.pay(one, () => orders.pay(other))).toBe('ran');
  });

  test('the text is taken too, and is what a lock, its ticket, its errors and its events show', async () => {
    const { locks } = await boot({}, { fencing: true });
    const events: LockEvent[] = [];
    locks.events$.subscribe((event) => events.push(event));
    const first = await locks.acquire(CAPITAL);
    expect([await locks.inspect(CAPITAL), await locks.inspect(SMALL)]).not.toContain(null);
    expect((await failure(locks.acquire(CAPITAL, { waitTime: 0 }))).key).toBe(CAPITAL);
    const resumed = await locks.resume(await first.detach('1m'));
    for (const { key, keys, fencingTokens } of [first, resumed])
      expect([key, keys, [...fencingTokens.keys()]]).toEqual([CAPITAL, [CAPITAL], [CAPITAL]]);
    expect(await resumed.run(() => currentLock(SMALL))).toBe(resumed);

    expect(await locks.forceRelease(CAPITAL)).toBe(true);
    expect([await locks.inspect(CAPITAL), await locks.inspect(SMALL)]).toEqual([null, null]);
    expect((await failure(resumed.release())).key).toBe(CAPITAL);
    await until(() => events.some(({ type }) => type === 'lost'));
    expect(new Set(events.flatMap(({ key, keys }) => [key, ...keys]))).toEqual(new Set([CAPITAL]));
  });

  test('either spelling re-enters the other, while a rival waits', async () => {
    const { locks, rival } = await boot({});
    const other = await rival();
    for (const [outer, inner] of [
      [SMALL, CAPITAL],
      [CAPITAL, SMALL],
    ]) {
      let waiting;
      const nested = await locks.withLock(outer!, async () => {
        waiting = other.withLock(CAPITAL, () => 'rival').then(String);
        await sleep(20);
        return locks.withLock(inner!, ({ key }) => key, { waitTime: 0 });
      });
      expect([nested, await waiting]).toEqual([inner, 'rival']);
    }
  });
});

describe.each(PLATFORMS)('a route on %s', (platform) => {
  const world = useRedisApps();
  const lower = { transform: (value) => value.toLowerCase() };
  const dto = { transform: ({ email }) => ({ email: email.trim().toLowerCase() }) };
  const inPlace = { transform: (body) => Object.assign(body, dto.transform(body)) };
  let entered, leave;
  const stay = () => (entered.open(), leave.opened.then(() => currentLock().keys));

  @Controller()
  class Shop {
    @Post('orders/:id')
    @DistributedLock('order:#{params.id}', { waitTime: 0 })
    async order(@Param('id', ParseIntPipe) _id: number) {
      return stay();
    }

    @Post('users/:name')
    @DistributedLock('user:#{params.name}', { waitTime: 0 })
    async user(@Param('name', lower) _name: string) {
      return stay();
    }

    @Post('mixed/:name')
    @DistributedLock('user:#{params.name}', { waitTime: 0, when: () => true })
    async mixed(@Param('name', lower) _name: string) {
      return stay();
    }

    @Post('signup')
    @DistributedLock('email:#{body.email}', { waitTime: 0 })
    async signUp(@Body(dto) _body: object) {
      return stay();
    }

    @Post('in-place')
    @DistributedLock('email:#{body.email}', { waitTime: 0 })
    async inPlace(@Body(inPlace) _body: object) {
      return stay();
    }

    @Post('entity/:id')
    @DistributedLock('order:#{params.id}')
    async entity(@Param('id', { transform: (id) => ({ id }) }) _order: object) {
      return world.held();
    }
  }

  test.each([
    ['/orders/1', {}, '/orders/01', {}],
    ['/users/Ann', {}, '/users/ANN', {}],
    ['/mixed/Ann', {}, '/users/ann', {}],
    ['/signup', { email: 'Ann@x.org' }, '/signup', { email: 'ann@x.org ' }],
    ['/in-place', { email: 'Ann@x.org' }, '/in-place', { email: 'ann@x.org' }],
  ])('%s %j excludes %s %j, in either order', async (...requests) => {
    const { post } = await world.serve(platform, { controllers: [Shop] });
    for (const [path, body, otherPath, otherBody] of [requests, [...requests.slice(2), ...requests]] as any) {
      [entered, leave] = [gate(), gate()];
      const first = post(path, body);
      await entered.opened;
      expect((await post(otherPath, otherBody)).status).toBe(409);
      leave.open();
      expect([(await first).body.length, await world.held()]).toEqual([1, []]);
    }
  });

  test('the usual spelling, and a pipe that gives no id, take one key', async () => {
    const { post } = await world.serve(platform, { controllers: [Shop] });
    expect((await post(`/entity/${UUID}`)).body).toEqual([SMALL]);
  });
});
