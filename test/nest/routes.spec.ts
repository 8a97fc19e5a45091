import {
  Body,
  Controller,
  Get,
  Injectable,
  Param,
  ParseIntPipe,
  Post,
  Res,
  Scope,
  Sse,
  UseGuards,
} from '@nestjs/common';
import { interval, map, Observable, of } from 'rxjs';
import { currentLock, DistributedLock } from '../../lib/index.js';
import { sleep, until } from '../support/async.js';
import { errorsIn, PLATFORMS, useRedisApps } from '../support/nest.js';

const world = useRedisApps();

const signIn = { canActivate: (context) => !!(context.switchToHttp().getRequest().user = { id: 9 }) };

@Injectable()
class Stock {
  sold = 0;

  @DistributedLock('item:#{params.id}', { waitTime: 0 })
  async depth(id: string) {
    return world.depth(`item:${id}`);
  }
}

@Controller()
class Shop {
  constructor(private readonly stock: Stock) {}

  @Post('buy')
  @DistributedLock('stock')
  async buy() {
    const before = this.stock.sold;
    await sleep(2);
    return { sold: (this.stock.sold = before + 1) };
  }

  @Post('parts/:id')
  @UseGuards(signIn)
  @DistributedLock('#{params.id}|#{query.q}|#{body.order.id}|#{headers.X-Tenant}|#{user.id}')
  async parts() {
    return world.held();
  }

  @Get('raw/:id')
  @DistributedLock('item:#{params.id}')
  async raw(@Param('id', ParseIntPipe) _id: number) {
    return world.held();
  }

  @Get('piped/:id')
  @DistributedLock('item:#{0}')
  async piped(@Param('id', ParseIntPipe) _id: number) {
    return world.held();
  }

  @Post('function')
  @DistributedLock((order) => order.items)
  async byFunction(@Body() _order: any) {
    return world.held();
  }

  @Get('mixed/:id')
  @DistributedLock('#{query.q}:#{0}')
  async mixed(@Param('id', ParseIntPipe) _id: number) {
    return world.held();
  }

  @Get('nested/:id')
  @DistributedLock('item:#{params.id}')
  async nested(@Param('id') id: string) {
    return [await world.depth(`item:${id}`), await this.stock.depth(id)];
  }

  @Get('undecorated/:id')
  undecorated(@Param('id') id: string) {
    return this.stock.depth(id);
  }

  @Get('stacked/:id')
  @DistributedLock('outer')
  @DistributedLock('inner:#{params.id}', { onBusy: 'skip' })
  stacked(): Observable<string> {
    return of(currentLock().key);
  }

  @Get('skip')
  @DistributedLock('stock', { onBusy: 'skip' })
  async skip() {
    return 'ran';
  }

  @Get('manual')
  @DistributedLock('stock')
  async manual(@Res() response: any) {
    response.status(202).send(await world.held());
  }

  @Sse('ticks')
  @DistributedLock('ticks')
  ticks(): Observable<any> {
    return interval(10).pipe(map(() => ({ data: currentLock().key })));
  }
}

@Controller({ path: 'scoped', scope: Scope.REQUEST })
class Scoped {
  @Get(':id')
  @DistributedLock('scoped:#{0}')
  async get(@Param('id') _id: string) {
    return world.held();
  }
}

describe.each(PLATFORMS)('on %s', (platform) => {
  const serve = () => world.serve(platform, { controllers: [Shop, Scoped], providers: [Stock] });

  test('requests to one process take turns', async () => {
    const { post } = await serve();
    const responses = await Promise.all(Array.from({ length: 20 }, () => post('/buy')));
    expect(new Set(responses.map(({ body }) => body.sold)).size).toBe(20);
    expect(await world.held()).toEqual([]);
  });

  test('a key reads params, query, body, headers and the user that a guard set', async () => {
    const { post } = await serve();
    const { body } = await post('/parts/a%20b?q=x', { order: { id: 5 } }, { 'x-tenant': 'acme' });
    expect(body).toEqual(['a b|x|5|acme|9']);
  });

  test("a request's value is taken as it is and as usual, and arguments have been through pipes", async () => {
    const { get, post } = await serve();
    expect((await get('/raw/01')).body).toEqual(['item:01', 'item:1']);
    expect((await get('/piped/01')).body).toEqual(['item:1']);
    expect((await get('/mixed/01?q=x')).body).toEqual(['x:1']);
    expect((await post('/function', { items: ['b', 'a'] })).body).toEqual(['a', 'b']);
    expect((await get('/scoped/3')).body).toEqual(['scoped:3']);
  });

  test('the handler holds once, and a service under it reads the request and re-enters', async () => {
    expect((await (await serve()).get('/nested/4')).body).toEqual([1, 2]);
  });

  test('a service under an undecorated route cannot read the request, and the log says so', async () => {
    const { get, logs } = await serve();
    expect(await get('/undecorated/4')).toMatchObject({ status: 500, body: { code: 'LOCK_USAGE' } });
    expect(errorsIn(logs)).toEqual([
      expect.stringContaining('from a locked route or resolver; read an argument'),
    ]);
  });

  test('a misspelt placeholder is logged once, as its 400 would blame the client', async () => {
    @Controller()
    class Misspelt {
      @Get('orders/:id')
      @DistributedLock('order:#{params.idd}')
      async show() {}
    }
    const { get, logs } = await world.serve(platform, { controllers: [Misspelt] });
    for (const id of [1, 2]) expect(await get(`/orders/${id}`)).toMatchObject({ status: 400 });
    expect(logs.filter((line) => line.includes('#{params.idd}'))).toEqual([
      expect.stringMatching(/^warn.*Misspelt\.show/),
    ]);
  });

  test('a skipped handler answers with an empty body', async () => {
    const { get } = await serve();
    expect(await get('/stacked/1')).toMatchObject({ status: 200, text: 'inner:1' });
    await (await world.rival()).acquire(['stock', 'inner:1']);
    expect(await get('/skip')).toMatchObject({ status: 200, text: '' });
    expect(await get('/stacked/1')).toMatchObject({ status: 200, text: '' });
  });

  test('a handler that sends its own response is locked', async () => {
    const { get, logs } = await serve();
    expect(await get('/manual')).toMatchObject({ status: 202, body: ['stock'] });
    await until(async () => (await world.held()).length === 0);
    expect(errorsIn(logs)).toEqual([]);
  });

  test('server-sent events hold the lock until the client leaves', async () => {
    const { url, logs } = await serve();
    const leave = new AbortController();
    const reader = (await fetch(`${url}/ticks`, { signal: leave.signal })).body!.getReader();
    await until(async () => Buffer.from((await reader.read()).value).includes('data: ticks'));
    expect(await world.held()).toEqual(['ticks']);
    leave.abort();
    await until(async () => (await world.held()).length === 0);
    expect(errorsIn(logs)).toEqual([]);
  });
});
