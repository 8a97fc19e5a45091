import { get } from 'node:http';
import { once } from 'node:events';
import { PassThrough, Readable } from 'node:stream';
import { setTimeout } from 'node:timers/promises';
import { Controller, Get, Inject, Injectable, StreamableFile, UseInterceptors } from '@nestjs/common';
import { lastValueFrom, map, Observable, type Observable as ErasedObservable, of } from 'rxjs';
import { currentLock, DistributedLock, LockLostError } from '../../lib/index.js';
import { failure, gate, sleep, track, until } from '../support/async.js';
import { PLATFORMS, useRedisApps } from '../support/nest.js';

const world = useRedisApps();
const untilFree = () => until(async () => (await world.held()).length === 0);

async function readAll<T>(source: AsyncIterable<T>) {
  const all: T[] = [];
  for await (const value of source) all.push(value);
  return all;
}

@Injectable()
class Exports {
  @DistributedLock('export:#{0}')
  async *rows(id: string) {
    yield `${id} ${currentLock().key}`;
    yield* await world.held();
  }

  @DistributedLock('outer', { holdStream: true })
  @DistributedLock('inner', { holdStream: true })
  async *stacked() {
    yield* await world.held();
  }

  @DistributedLock('feed', { holdStream: true })
  async *feed() {
    yield 'first';
    await setTimeout(600_000, undefined, { signal: currentLock().signal });
  }

  @DistributedLock('feed', { holdStream: true, onBusy: 'skip' })
  async *skipping() {
    yield 'fresh';
  }

  @DistributedLock('feed', {
    holdStream: true,
    waitTime: 0,
    when: (locked) => locked,
    async *onBusy() {
      yield 'cached';
    },
  })
  async *falling(_locked: boolean) {
    yield 'fresh';
  }

  @DistributedLock('file', { holdStream: true })
  async endless() {
    const stream = new PassThrough();
    stream.write('first');
    return new StreamableFile(stream);
  }
}

describe('an async generator method', () => {
  const boot = async () => (await world.boot({ providers: [Exports] })).app.get(Exports);

  it('is locked from its first step to its last', async () => {
    const exports = await boot();
    const rows = exports.rows('7');
    await sleep(20);
    expect(await world.held()).toEqual([]);
    expect(await readAll(rows)).toEqual(['7 export:7', 'export:7']);
    expect(await readAll(exports.stacked())).toEqual(['inner', 'outer']);
    expect(await world.held()).toEqual([]);
  });

  it('stops waiting, for the lock or for an event, when its reader leaves', async () => {
    const exports = await boot();
    const [holder, waiter] = [exports.feed(), exports.feed()];
    await holder.next();
    const steps = [holder.next(), waiter.next()];
    await waiter.return();
    await holder.return();
    expect((await Promise.all(steps)).map(({ done }) => done)).toEqual([true, true]);
    await untilFree();
  });

  it('ends with a loss', async () => {
    const { app, locks } = await world.boot({ providers: [Exports] });
    const feed = app.get(Exports).feed();
    await feed.next();
    await locks.forceRelease('feed');
    await expect(feed.next()).rejects.toThrow(LockLostError);
  });

  it('has its fallbacks', async () => {
    const exports = await boot();
    await (await world.rival()).acquire('feed');
    expect(await readAll(exports.skipping())).toEqual([]);
    expect(await readAll(exports.falling(true))).toEqual(['cached']);
    expect(await readAll(exports.falling(false))).toEqual(['fresh']);
  });
});

it('warns of a stream that an Observable emits', async () => {
  class Files {
    @DistributedLock('file')
    open(): Observable<Readable> {
      return of(new PassThrough());
    }
  }
  const { logs } = await world.boot({});
  await lastValueFrom(new Files().open());
  expect(logs).toContainEqual(expect.stringMatching(/^warn.*a stream.*Finish with it inside the lock/));
});

it('holds a web stream that a Fastify route returns, until the client goes away', async () => {
  @Controller()
  class Feeds {
    @Get()
    @DistributedLock('feed', { holdStream: true })
    async feed() {
      return new ReadableStream({ start: (controller) => controller.enqueue(Buffer.from('first')) });
    }
  }
  const { url } = await world.serve('fastify', { controllers: [Feeds] });
  const [response] = await once(get(url, { agent: false }), 'response');
  expect(await world.held()).toEqual(['feed']);
  response.destroy();
  await untilFree();
});

it('says what to write for an Observable from `import type`', async () => {
  @Injectable()
  class Prices {
    @DistributedLock('a')
    watch(): ErasedObservable<number> {
      return of(1);
    }
  }
  // What tsc records for a class that is imported as a type.
  const descriptor = { value: () => of(1) };
  class Compiled {}
  Reflect.defineMetadata('design:returntype', Function, Compiled.prototype, 'watch');
  DistributedLock('a')(Compiled.prototype, 'watch', descriptor);
  const advice = /import \{ Observable \} from 'rxjs'/;
  await expect(world.boot({ providers: [Compiled] })).rejects.toThrow(advice);

  const error = await failure(
    world.boot({ providers: [Prices] }).then(async ({ app }) => app.get(Prices).watch()),
  );
  expect(error.message).toMatch(/import.* from 'rxjs'/);
});

describe.each(PLATFORMS)('a route on %s', (platform) => {
  const heldAtEachChunk = () =>
    Readable.from(
      (async function* () {
        for (let i = 0; i < 3; i++) yield `[${await sleep(10).then(world.held)}]`;
      })(),
    );
  const failing = { intercept: (_, next) => next.handle().pipe(map(() => JSON.parse('no'))) };
  let slow = { entered: gate(), done: gate() };

  @Controller()
  class Files {
    constructor(@Inject(Exports) private readonly exports: Exports) {}

    @Get('held')
    @DistributedLock('file')
    async held() {
      return new StreamableFile(heldAtEachChunk());
    }

    @Get('unheld')
    @DistributedLock('file', { holdStream: false })
    async unheld() {
      return new StreamableFile(heldAtEachChunk());
    }

    @Get('endless')
    @DistributedLock('file', { holdStream: true })
    async endless() {
      const stream = new PassThrough();
      stream.write('first');
      return new StreamableFile(stream);
    }

    @Get('service')
    service() {
      return this.exports.endless();
    }

    @Get('dropped')
    @UseInterceptors(failing)
    @DistributedLock('file', { holdStream: true })
    async dropped() {
      return new StreamableFile(new PassThrough());
    }

    @Get('slow')
    @DistributedLock('file', { holdStream: true })
    async slow() {
      slow.entered.open();
      await slow.done.opened;
      return new StreamableFile(new PassThrough());
    }
  }

  const serve = () => world.serve(platform, { controllers: [Files], providers: [Exports] });

  async function startDownload(url: string) {
    const [response] = await once(get(url, { agent: false }), 'response');
    await once(response, 'readable');
    expect(await world.held()).toEqual(['file']);
    return response;
  }

  it('holds a StreamableFile to its end, unless holdStream is false', async () => {
    const { get, logs } = await serve();
    expect((await get('/held')).text).toBe('[file][file][file]');
    await untilFree();
    await get('/held', { method: 'HEAD' });
    await untilFree();
    for (let i = 0; i < 2; i++) expect((await get('/unheld')).text).toBe('[][][]');
    expect(logs.filter((line) => line.includes('holdStream'))).toEqual([]);
  });

  it.each(['/endless', '/service'])('releases %s when the client goes away', async (path) => {
    (await startDownload((await serve()).url + path)).destroy();
    await untilFree();
  });

  it.each(['/endless', '/service'])('cuts the download of %s on a loss', async (path) => {
    const { url, locks } = await serve();
    const reading = track(readAll(await startDownload(url + path)));
    await locks.forceRelease('file');
    await expect(reading).rejects.toThrow(/aborted/);
  });

  it('releases a stream that is never sent', async () => {
    const served = await serve();
    expect((await served.get('/dropped')).status).toBe(500);
    await untilFree();

    slow = { entered: gate(), done: gate() };
    const request = get(`${served.url}/slow`, { agent: false }).on('error', () => {});
    await slow.entered.opened;
    request.destroy();
    await sleep(50);
    slow.done.open();
    await untilFree();
  });
});
