import {
  Body,
  Catch,
  Controller,
  Get,
  HttpException,
  Injectable,
  NotFoundException,
  Post,
  UseFilters,
} from '@nestjs/common';
import { APP_FILTER, BaseExceptionFilter, ExternalContextCreator } from '@nestjs/core';
import {
  DistributedLock,
  LockBusyError,
  LockDeadlockError,
  LockError,
  LockService,
  toHttpException,
} from '../../lib/index.js';
import { freePort } from '../../tooling/redis/index.js';
import { failure } from '../support/async.js';
import { errorsIn, PLATFORMS, useRedisApps } from '../support/nest.js';

const world = useRedisApps();

/** A filter as applications write them, which says that it was the one to answer. */
function filterFor(by: string, ...types) {
  @Catch(...types)
  class Filter {
    catch(error, host) {
      const status =
        error instanceof HttpException ? error.getStatus() : error instanceof LockBusyError ? 423 : 500;
      host.switchToHttp().getResponse().status(status).send({ by });
    }
  }
  return Filter;
}

@Catch()
class LocalFilter extends BaseExceptionFilter {
  override catch(error, host) {
    super.catch(error instanceof LockError ? toHttpException(error) : error, host);
  }
}

@Injectable()
class Orders {
  @DistributedLock('secret:#{0}')
  async pay(_id?: string) {
    return 'paid';
  }
}

@Controller()
class Shop {
  constructor(
    private readonly orders: Orders,
    private readonly locks: LockService,
  ) {}

  @Get('route')
  @DistributedLock('secret:1')
  async route() {
    throw new NotFoundException('no such order');
  }

  @Get('service')
  service() {
    return this.orders.pay('1');
  }

  @Get('local-filter')
  @UseFilters(LocalFilter)
  localFilter() {
    return this.orders.pay('1');
  }

  @Post('request-key')
  @DistributedLock('secret:#{body.id}')
  async requestKey() {}

  @Post('argument-key')
  @DistributedLock('secret:#{0.id}')
  async argumentKey(@Body() _body: any) {}

  @Get('own-key')
  ownKey() {
    return this.orders.pay(undefined);
  }

  @Get('lost')
  @DistributedLock('secret:1')
  async lost() {
    await world.redis.admin.del('lock:secret:1');
    return 'paid';
  }

  @Get('deadlock')
  deadlock() {
    throw new LockDeadlockError('a circle on "web-1"', { key: 'secret:1' });
  }

  @Get('misuse')
  misuse() {
    return this.locks.acquire('secret:1', { mode: 'semaphore' });
  }
}

const makeBusy = async () => (await world.rival()).acquire('secret:1');

describe.each(PLATFORMS)('on %s', (platform) => {
  const serve = ({ providers = [], options = {}, ...rest }: any = {}) =>
    world.serve(
      platform,
      { controllers: [Shop], providers: [Orders, ...providers] },
      { options: { waitTime: 0, ...options }, ...rest },
    );

  test('a deadlock is 409, and names nobody', async () => {
    const { status, headers, body } = await (await serve()).get('/deadlock');
    expect([status, headers.get('retry-after'), body]).toEqual([
      409,
      '1',
      { statusCode: 409, message: 'The resource is in use; try again later', code: 'LOCK_DEADLOCK' },
    ]);
  });

  test.each(['/route', '/service'])('a busy lock at %s is 409, with neither key nor owner', async (path) => {
    const { owner } = await makeBusy();
    const { get, logs } = await serve();
    const { status, headers, body, text } = await get(path);
    expect([status, headers.get('retry-after'), body.code]).toEqual([409, '1', 'LOCK_BUSY']);
    expect(text).not.toMatch(new RegExp(`secret|${owner}`));
    expect(errorsIn(logs)).toEqual([]);
  });

  test('a dead Redis is 503', async () => {
    const { get } = await serve({
      options: { redis: `redis://127.0.0.1:${await freePort()}`, storeTimeout: 300 },
    });
    for (const path of ['/route', '/service']) {
      const { status, text } = await get(path);
      expect(status).toBe(503);
      expect(text).not.toMatch(/secret|127\.0/);
    }
  });

  test("the handler's own 404 is untouched", async () => {
    expect(await (await serve()).get('/route')).toMatchObject({
      status: 404,
      body: { message: 'no such order' },
    });
    expect(await world.held()).toEqual([]);
  });

  test.each(['/request-key', '/argument-key'])(
    'an unusable value from the client at %s is 400',
    async (path) => {
      const { post } = await serve();
      for (const id of [undefined, '', { $ne: 1 }, { toString: 1 }, ['1'], 'x'.repeat(5000), '\ud800']) {
        expect(await post(path, { id })).toMatchObject({ status: 400, body: { code: 'LOCK_KEY' } });
      }
      expect((await post(path, { id: 1 })).status).toBe(201);
    },
  );

  test.each([
    ['/own-key', 'LOCK_KEY'],
    ['/lost', 'LOCK_LOST'],
    ['/misuse', 'LOCK_USAGE'],
  ])('%s is 500, with the key in the log alone', async (path, code) => {
    const { get, logs } = await serve();
    const response = await get(path);
    expect(response).toMatchObject({ status: 500, body: { code } });
    expect(response.text).not.toContain('secret');
    expect(errorsIn(logs)).toEqual([expect.stringContaining('secret')]);
  });

  test('a busy lock in a middleware is 409', async () => {
    await makeBusy();
    let locks: LockService;
    class WithMiddleware {
      configure(consumer) {
        consumer
          .apply((_request, _response, next) => locks.withLock('secret:1', () => next()))
          .forRoutes('misuse');
      }
    }
    const served = await serve({
      base: WithMiddleware,
      prepare: (app) => void (locks = app.get(LockService)),
    });
    const { status, headers } = await served.get('/misuse', { signal: AbortSignal.timeout(10_000) });
    expect([status, headers.get('retry-after')]).toEqual([409, '1']);
  });

  describe.each([
    [
      'APP_FILTER',
      (...filters) => ({ providers: filters.map((useClass) => ({ provide: APP_FILTER, useClass })) }),
    ],
    [
      'useGlobalFilters',
      (...filters) => ({ prepare: (app) => void app.useGlobalFilters(...filters.map((F) => new F())) }),
    ],
  ])('beside filters from %s', (_, register) => {
    test.each([
      ['a catch-all', [filterFor('own')], 409],
      ['a filter for Error', [filterFor('own', Error)], 409],
      ['a filter for HttpException', [filterFor('all'), filterFor('own', HttpException)], 409],
      ['a filter for the lock error', [filterFor('own', LockBusyError), filterFor('all')], 423],
    ])('%s writes the response', async (_, filters, status) => {
      await makeBusy();
      const { get } = await serve(register(...filters));
      expect(await get('/service')).toMatchObject({ status, body: { by: 'own' } });
    });
  });

  test("a route's own catch-all gets the status from toHttpException", async () => {
    await makeBusy();
    expect((await (await serve()).get('/local-filter')).status).toBe(409);
  });
});

describe('in a context that another package creates', () => {
  async function busyErrorIn(type: string) {
    await makeBusy();
    const { app } = await world.boot({ providers: [Orders] }, { waitTime: 0 });
    const orders = app.get(Orders);
    const service = { call: () => orders.pay('1') };
    const none = undefined;
    const creator = app.get(ExternalContextCreator);
    return failure(
      creator.create(service as any, service.call, 'call', none, none, none, none, none, type)(),
    );
  }

  test('a GraphQL client gets the status and not the key', async () => {
    const error = await busyErrorIn('graphql');
    expect(error.cause).toBeInstanceOf(LockBusyError);
    expect(error.extensions).toMatchObject({ code: 'LOCK_BUSY', status: 409 });
    expect(error.message).not.toContain('secret');
  });

  test("a queue's consumer gets the lock error itself", async () => {
    expect(await busyErrorIn('rmq')).toBeInstanceOf(LockBusyError);
  });
});
