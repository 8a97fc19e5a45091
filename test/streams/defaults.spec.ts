// With no option set, a lock lasts as long as its work.
import { on, once, EventEmitter } from 'node:events';
import { get as httpGet } from 'node:http';
import { Socket } from 'node:net';
import { PassThrough, Readable } from 'node:stream';
import {
  Controller,
  Get,
  Injectable,
  Post,
  RequestTimeoutException,
  Res,
  UseInterceptors,
} from '@nestjs/common';
import { defer, NEVER, Observable, throwError, timeout } from 'rxjs';
import { currentLock, currentScope, DistributedLock, type Lock, WhileLeader } from '../../lib/index.js';
import { aborted, failure, gate, sleep, until } from '../support/async.js';
import { PLATFORMS, useRedisApps } from '../support/nest.js';
import { useEachStore } from '../support/stores.js';

const KINDS = [
  ['an async generator', (source) => source],
  ['a Node stream', (source) => Readable.from(source, { highWaterMark: 0 })],
  ['a web stream', (source) => (ReadableStream as any).from(source)],
] as const;

const readAll = (result) => Readable.from(result).toArray();

useEachStore((boot) => {
  describe.each(KINDS)('%s', (_, make) => {
    async function* rows(pause = 0) {
      for (let i = 0; i < 2; i++) yield (await sleep(pause), `held: ${currentLock().held}`);
    }
    const letters = async function* (pause: number) {
      for (const letter of 'ab') yield (await sleep(pause), letter);
    };

    test('keeps its lock until it is read, and a call that it refuses is told so', async () => {
      const { locks } = await boot({});
      const result = await locks.withLock('k', () => make(rows()));
      await expect(locks.acquire('k', { waitTime: 0 })).rejects.toThrow(/A stream in this process holds it/);
      expect(await readAll(result)).toEqual(['held: true', 'held: true']);
      await until(() => locks.engine.idle);
    });

    test('ends with LockLostError after a lease without a reader, unless holdStream was stated', async () => {
      const { locks } = await boot({}, { watchdogTimeout: 1000 });
      const stated = await locks.withLock('stated', () => make(letters(0)), { holdStream: true });
      const slow = readAll(await locks.withLock('slow', () => make(letters(1100))));
      const unread = await locks.withLock('unread', () => make(letters(0)));
      await until(async () => !(await locks.inspect('unread')));
      expect(await failure(readAll(unread))).toMatchObject({ code: 'LOCK_LOST', reason: 'unread' });
      expect([await readAll(stated), await slow]).toEqual([
        ['a', 'b'],
        ['a', 'b'],
      ]);
    });
  });

  test.each([
    ['a socket', () => new Socket()],
    ['a source of events', () => on(new EventEmitter(), 'event')],
    ['a cursor', () => Object.assign(new PassThrough(), { next() {} })],
  ])('%s is returned as it is, with a warning', async (_, make) => {
    const { locks, logs } = await boot({});
    const result = make();
    expect([(await locks.withLock('k', () => result)) === result, await locks.inspect('k')]).toEqual([
      true,
      null,
    ]);
    expect(logs.filter((line) => line.includes('holdStream: true'))).toHaveLength(1);
  });

  test("a nested call's stream keeps no turn from its caller's next call", async () => {
    const { locks } = await boot({});
    const work = async () => {
      const stream = await locks.withLock('k', () => Readable.from(['a']));
      await locks.withLock('k', () => {}, { waitTime: 0 });
      return stream;
    };
    expect(await readAll(await locks.withLock('k', work))).toEqual(['a']);
  });

  test('the signal aborts before the release when the work throws, and not when it returns', async () => {
    @Injectable()
    class Work {
      @DistributedLock('k')
      async run(work: () => unknown) {
        return work();
      }
    }
    const { app, locks } = await boot({ providers: [Work] });
    const inScope = (work) =>
      locks.scope(() => locks.withLock('k', () => {}).then(() => work(currentScope())));
    for (const run of [
      (work) => locks.withLock('k', work),
      (work) => app.get(Work).run(() => work(currentLock())),
      inScope,
    ]) {
      let holds;
      const failing = ({ signal }) => {
        signal.addEventListener('abort', () => (holds = locks.engine.holds.first('k')?.depth));
        throw new Error('declined');
      };
      await expect(run(failing)).rejects.toThrow('declined');
      expect([holds, (await run(({ signal }) => signal)).aborted]).toEqual([1, false]);
    }
  });

  test.each([false, true])(
    'what a leader has started stops before it starts again (shared: %s)',
    async (shared) => {
      const consumers = { started: 0, running: 0, most: 0 };
      @Injectable()
      class Leaders {
        @WhileLeader('k', { shared })
        async consume({ signal }: Lock) {
          consumers.started++;
          consumers.most = Math.max(consumers.most, ++consumers.running);
          signal.addEventListener('abort', () => consumers.running--);
        }

        @WhileLeader(shared ? 'k' : 'other', { shared })
        async steady({ signal }: Lock) {
          await aborted(signal);
        }
      }
      await boot({ providers: [Leaders] });
      await until(() => consumers.started >= 2);
      expect(consumers.most).toBe(1);
    },
  );
});

describe.each(PLATFORMS)('a route on %s', (platform) => {
  const world = useRedisApps();
  const untilFree = () => until(async () => (await world.held()).length === 0);
  const impatient = {
    intercept: (_, next) =>
      next
        .handle()
        .pipe(timeout({ first: 300, with: () => throwError(() => new RequestTimeoutException()) })),
  };
  let source: PassThrough, charged, signal: AbortSignal;
  const pipeTo = (reply) => void (reply.raw ? reply.send(source) : source.pipe(reply));

  @Controller()
  class Shop {
    @Get('download')
    @DistributedLock('file')
    async download(@Res() reply) {
      signal = currentLock().signal;
      pipeTo(reply);
    }

    @Get('unheld')
    @DistributedLock('file', { holdStream: false })
    async unheld(@Res() reply) {
      pipeTo(reply);
    }

    @Get('events')
    @DistributedLock('file')
    async events(@Res() reply) {
      (reply.raw ?? reply).writeHead(200, { 'content-type': 'text/event-stream' }).write('data: 1\n\n');
    }

    @Get('cookie')
    @DistributedLock('file')
    async cookie(@Res({ passthrough: true }) _reply) {
      return 'answered';
    }

    @Post('charge')
    @DistributedLock('order', { waitTime: 0 })
    @UseInterceptors(impatient)
    charge(): Observable<unknown> {
      return defer(() => charged.opened);
    }

    @Post('hang')
    @DistributedLock('order', { watchdogTimeout: 1000 })
    @UseInterceptors(impatient)
    hang(): Observable<unknown> {
      signal = currentLock().signal;
      return NEVER;
    }
  }

  async function serve() {
    const served = await world.serve(platform, { controllers: [Shop] });
    await served.locks.withLock('first use', () => {});
    const download = async (path) => {
      (source = new PassThrough()).write('first');
      return (await once(httpGet(served.url + path, { agent: false }), 'response'))[0];
    };
    return { ...served, download };
  }

  test('with @Res() is held until its response ends, or its client leaves', async () => {
    const { download } = await serve();
    const response = await download('/download');
    await sleep(50);
    expect(await world.held()).toEqual(['file']);
    source.end(' last');
    expect((await response.toArray()).join('')).toBe('first last');
    await untilFree();
    expect(signal.aborted).toBe(false);

    (await download('/download')).destroy();
    await untilFree();
    expect(signal.aborted).toBe(true);
  });

  test('with @Res() has its download cut by a loss', async () => {
    const { download, locks } = await serve();
    const reading = failure((await download('/download')).toArray());
    await locks.forceRelease('file');
    expect((await reading).message).toBe('aborted');
  });

  test('is not held for an event stream, with holdStream false, or with passthrough', async () => {
    const { download, get } = await serve();
    for (const path of ['/events', '/unheld']) {
      const response = await download(path);
      await untilFree();
      response.destroy();
    }
    expect([(await get('/cookie')).text, await world.held()]).toEqual(['answered', []]);
  });

  test('keeps the lock of an Observable that was given up on until it answers, for at most a lease', async () => {
    const { post } = await serve();
    charged = gate();
    expect([(await post('/charge')).status, (await post('/charge')).status]).toEqual([408, 409]);
    charged.open();
    await untilFree();

    expect([(await post('/hang')).status, signal.aborted]).toEqual([408, false]);
    await aborted(signal);
    await untilFree();
  });
});
