import { AsyncLocalStorage } from 'node:async_hooks';
import { Readable } from 'node:stream';
import { Controller, Get, Injectable, Next, Query, Res, Scope } from '@nestjs/common';
import { NEVER, Observable } from 'rxjs';
import { currentLock, DistributedLock, LockScope, type LockService } from '../../lib/index.js';
import { LockTestKit } from '../../lib/addons/testing/index.js';
import { runTransaction } from '../../lib/lock/scopes/transaction.js';
import { startProxy } from '../../tooling/redis/index.js';
import { closeAfterTest } from '../support/apps.js';
import { failure, gate, sleep, track, until } from '../support/async.js';
import { stopAfterTest } from '../support/faults.js';
import { useRedisApps } from '../support/nest.js';

const world = useRedisApps();

function cacheClass(options = {}) {
  @Injectable()
  class Cache {
    runs: unknown[] = [];

    @DistributedLock('cache:#{0}', { coalesce: true, ...options })
    async fill(_id: string, version: unknown, work?: () => unknown) {
      this.runs.push(version);
      return (await work?.()) ?? version;
    }
  }
  return Cache;
}

function onKit(options = {}, settings = {}) {
  const kit = closeAfterTest(new LockTestKit(settings));
  const Cache = cacheClass(options);
  return { kit, Cache, cache: kit.attach(new Cache()), locks: kit.locks, rival: kit.replica() };
}

async function onRedis(options = {}, settings = {}) {
  const Cache = cacheClass(options);
  const { app, locks } = await world.boot({ providers: [Cache] }, settings);
  return { cache: app.get(Cache), locks, rival: await world.rival() };
}

const codesOf = async (calls: Promise<unknown>[]) =>
  (await Promise.all(calls.map(failure))).map(({ code }) => code);

describe.each([
  ['Redis', onRedis],
  ['the test kit', async (options?, settings?) => onKit(options, settings)],
])('on %s', (_, start) => {
  test.each([{}, { mode: 'fair' }, { mode: 'write' }, { mode: 'semaphore', permits: () => 1 }])(
    'the calls during a run share the next, with the newest arguments, with %j',
    async (options) => {
      const { cache } = await start(options);
      const done = gate();
      const first = cache.fill('a', 0, () => done.opened);
      await until(() => cache.runs.length);
      const later = [1, 2, 3].map((version) => cache.fill('a', version));
      expect(await cache.fill('b', 'other key')).toBe('other key');
      done.open();
      expect(await Promise.all([first, ...later])).toEqual([0, 3, 3, 3]);
      expect(await cache.fill('a', 4)).toBe(4);
      expect(cache.runs).toEqual([0, 'other key', 3, 4]);
    },
  );

  test("each call counts against the module's maxWaiters, until it has its answer", async () => {
    const { cache, locks, rival } = await start({}, { maxWaiters: 3 });
    for (const round of [1, 2]) {
      const held = await rival.acquire('cache:a');
      const calls = [1, 2, 3].map(() => cache.fill('a', round));
      const refused = [cache.fill('a', 'surplus'), locks.acquire('other')];
      expect(await codesOf(refused)).toEqual(['LOCK_UNAVAILABLE', 'LOCK_UNAVAILABLE']);
      await held.release();
      expect(await Promise.all(calls)).toEqual([round, round, round]);
    }
  });

  test("all get the run's error, or its loss", async () => {
    const { cache, locks } = await start();
    const error = new Error('The source is down');
    const calls = Array.from({ length: 10 }, (_, at) => cache.fill('a', at, () => Promise.reject(error)));
    for (const thrown of await Promise.all(calls.map(failure))) expect(thrown).toBe(error);
    const forced = [10, 11].map((at) => cache.fill('a', at, () => locks.forceRelease('cache:a')));
    expect(await codesOf(forced)).toEqual(['LOCK_LOST', 'LOCK_LOST']);
    expect(cache.runs).toEqual([9, 11]);
  });

  test('a call that re-enters runs by itself, while others wait', async () => {
    const { cache } = await start();
    const joined = gate();
    const outer = cache.fill('a', 'outer', () => joined.opened.then(() => cache.fill('a', 'inner')));
    await until(() => cache.runs.length);
    const waiting = cache.fill('a', 'waiting');
    joined.open();
    expect([await outer, await waiting]).toEqual(['inner', 'waiting']);
  });

  test.each([
    ['a scope', (locks: LockService, work) => locks.scope(work)],
    [
      'a transaction',
      (locks, work) => runTransaction((callback) => callback(), work, locks.engine.callbacks),
    ],
  ])('a call in %s shares no run', async (_, inside) => {
    const { cache, locks, rival } = await start();
    const held = await rival.acquire('cache:a');
    const calls = [cache.fill('a', 1), inside(locks, () => cache.fill('a', 2)), cache.fill('a', 3)];
    await held.release();
    expect(await Promise.all(calls)).toEqual([3, 2, 3]);
  });

  test('each call has its own waitTime and onBusy, and a later one still gets its run', async () => {
    const { cache, rival } = await start({
      waitTime: 2000,
      onBusy: (_error, _id, version) => `busy ${version}`,
    });
    const held = await rival.acquire('cache:a');
    const early = Promise.all([cache.fill('a', 1), cache.fill('a', 2)]);
    await sleep(1500);
    const late = track(cache.fill('a', 3));
    expect(await early).toEqual(['busy 1', 'busy 2']);
    expect(late.settled).toBe(false);
    await held.release();
    expect([await late, cache.runs]).toEqual([3, [3]]);
  });

  test('the shutdown ends the wait of all', async () => {
    const { cache, locks, rival } = await start();
    await rival.acquire('cache:a');
    const codes = codesOf([1, 2, 3].map((version) => cache.fill('a', version)));
    await locks.engine.close();
    expect(await codes).toEqual(Array(3).fill('LOCK_UNAVAILABLE'));
  });
});

test("the run has the newest call's instance, async context and locks", async () => {
  const { kit, Cache, cache, locks } = onKit();
  const request = new AsyncLocalStorage<string>();
  const newest = kit.attach(new Cache());
  const see = () => [request.getStore(), currentLock().key, currentLock('outer').held];
  const free = kit.makeBusy('cache:a');
  const seen = await Promise.all([
    request.run('first', () => cache.fill('a', 1, see)),
    request.run('newest', () =>
      locks.withLock('outer', () => (setImmediate(free), newest.fill('a', 2, see))),
    ),
  ]);
  expect(seen).toEqual(Array(2).fill(['newest', 'cache:a', true]));
  expect([cache.runs, newest.runs]).toEqual([[], [2]]);
});

test('subclasses and replicas have runs of their own', async () => {
  const { kit, Cache, cache } = onKit();
  const others = [kit.attach(new (class extends Cache {})()), onKit().kit.attach(new Cache())];
  expect(await Promise.all([cache, ...others].map((each, at) => each.fill('a', at)))).toEqual([0, 1, 2]);
});

test('a call shares none if inTransaction says so, or if `when` leaves it unlocked', async () => {
  const transaction = new AsyncLocalStorage<boolean>();
  const { cache } = onKit(
    { when: (_id, version) => version !== 4 },
    { inTransaction: () => !!transaction.getStore() },
  );
  const calls = [1, 2, 3, 4].map((at) => transaction.run(at === 2, () => cache.fill('a', at)));
  expect(await Promise.all(calls)).toEqual([3, 2, 3, 4]);
});

test('10,000 calls are one waiter, and are refused together', async () => {
  const { kit, cache, locks } = onKit({ waitTime: 0 });
  kit.makeBusy('cache:a');
  const events: string[] = [];
  locks.events$.subscribe(({ type }) => events.push(type));
  const calls = Array.from({ length: 10_000 }, (_, at) => cache.fill('a', at));
  expect(new Set(await codesOf(calls))).toEqual(new Set(['LOCK_BUSY']));
  expect(events).toEqual(['busy']);
});

test('the error of a later call tells how long that call has waited', async () => {
  const { kit, cache } = onKit({ waitTime: 300 });
  kit.makeBusy('cache:a');
  void failure(cache.fill('a', 1));
  await sleep(50);
  const { message } = await failure(cache.fill('a', 2));
  expect(Number(/after (\d+) ms/.exec(message)![1])).toBeGreaterThanOrEqual(300);
});

test('skip with a waitTime skips each, and the signal option cancels each', async () => {
  const stop = new AbortController();
  const [skips, cancels] = [onKit({ onBusy: 'skip', waitTime: 20 }), onKit({ signal: stop.signal })];
  for (const { kit } of [skips, cancels]) kit.makeBusy('cache:a');
  expect(await Promise.all([1, 2].map((at) => skips.cache.fill('a', at)))).toEqual([undefined, undefined]);
  const cancelled = Promise.all([1, 2].map((at) => failure(cancels.cache.fill('a', at))));
  stop.abort('stopped');
  expect(await cancelled).toEqual(['stopped', 'stopped']);
});

test("an outage fails all, and with onUnavailable: 'run' they share one run", async () => {
  const [fails, runs] = [onKit(), onKit({ onUnavailable: 'run' })];
  for (const { kit } of [fails, runs]) kit.makeUnavailable();
  expect(await codesOf([1, 2].map((at) => fails.cache.fill('a', at)))).toEqual(
    Array(2).fill('LOCK_UNAVAILABLE'),
  );
  expect(await Promise.all([1, 2].map((at) => runs.cache.fill('a', at)))).toEqual([2, 2]);
});

test('a call waits out its own waitTime in an outage that has outlasted an older call', async () => {
  const proxy = await stopAfterTest(startProxy(world.redis));
  const { cache } = await onRedis({ waitTime: 1000 }, { redis: proxy.url, storeTimeout: 100 });
  proxy.refuse();
  const older = cache.fill('a', 1);
  void failure(older);
  await sleep(600);
  const since = performance.now();
  expect(await codesOf([older, cache.fill('a', 2)])).toEqual(Array(2).fill('LOCK_UNAVAILABLE'));
  expect(performance.now() - since).toBeGreaterThanOrEqual(1000);
});

test('during the shutdown, a call from work that holds a lock still gets its run', async () => {
  const { kit, cache, locks } = onKit({}, { shutdownTimeout: '10s' });
  const free = kit.makeBusy('cache:a');
  const [outside, joined] = [failure(cache.fill('a', 1)), gate()];
  const inside = locks.withLock('job', () => (joined.open(), cache.fill('a', 2)));
  await joined.opened;
  const closed = locks.engine.close();
  expect(await outside).toMatchObject({ code: 'LOCK_UNAVAILABLE' });
  free();
  expect(await inside).toBe(2);
  await closed;
});

describe('a route', () => {
  async function serve() {
    const [arrived, runs]: string[][] = [[], []];
    const key = (version: string) => (arrived.push(version), 'report');
    @Controller({ scope: Scope.REQUEST })
    class Reports {
      @Get()
      @DistributedLock(key, { coalesce: true })
      async build(@Query('v') version: string) {
        runs.push(version);
        return { version };
      }

      @Get('fixed')
      @DistributedLock('report', { coalesce: true })
      async fixed() {
        return { run: runs.push('fixed') };
      }
    }
    const served = await world.serve('express', { controllers: [Reports] });
    const held = await (await world.rival()).acquire('report');
    let [seen, left] = [0, 0];
    served.app.getHttpServer().on('request', (_, response) => (seen++, response.on('close', () => left++)));
    async function ask(version: string) {
      const client = new AbortController();
      const answer = served.get(`/?v=${version}`, { signal: client.signal }).catch(() => undefined);
      await until(() => arrived.includes(version));
      const leave = async (before = left) => (client.abort(), await until(() => left > before));
      return { answer, leave };
    }
    return { ...served, held, runs, ask, seen: () => seen };
  }

  test('shares a run among the requests that stay, whether the oldest or the newest leaves', async () => {
    const { held, runs, ask } = await serve();
    const requests = [await ask('1'), await ask('2'), await ask('3'), await ask('4')];
    await requests[0].leave();
    await requests[3].leave();
    await held.release();
    for (const { answer } of requests.slice(1, 3)) expect((await answer)!.body).toEqual({ version: '3' });
    expect(runs).toEqual(['3']);
  });

  test('ends the wait when all have left, and the next request begins anew', async () => {
    const { held, runs, ask, locks } = await serve();
    for (const { leave } of [await ask('1'), await ask('2')]) await leave();
    await until(() => locks.engine.calls.size === 0);
    const { answer } = await ask('3');
    await held.release();
    expect([(await answer)!.body, runs]).toEqual([{ version: '3' }, ['3']]);
  });

  test('with a fixed key shares too', async () => {
    const { held, get, seen } = await serve();
    const answers = Promise.all([get('/fixed'), get('/fixed'), get('/fixed')]);
    await until(() => seen() === 3);
    await held.release();
    expect((await answers).map(({ body }) => body)).toEqual(Array(3).fill({ run: 1 }));
  });

  test.each([Res(), Res({ passthrough: true }), Next()])(
    'that writes its own response fails the boot',
    async (Own) => {
      @Controller()
      class Reports {
        @Get()
        @DistributedLock('report', { coalesce: true })
        async build(@Own _own: unknown) {}
      }
      const { message } = await failure(world.serve('express', { controllers: [Reports] }));
      expect(message).toContain('Reports.build has coalesce and takes @Res() or @Next()');
    },
  );
});

describe('refuses', () => {
  test.each([
    [{ holdStream: true }, 'no Observable, generator or held stream'],
    [{ onBusy: 'skip' }, "with onBusy: 'skip' none does"],
    [{ coalesce: 'often' }, 'coalesce must be true or false'],
  ])('%j', (options, text) => expect(() => cacheClass(options)).toThrow(text));

  test('an Observable, a generator and a scope around it', () => {
    expect(() => {
      class Feed {
        @DistributedLock('a', { coalesce: true })
        watch(): Observable<never> {
          return NEVER;
        }
      }
      return Feed;
    }).toThrow(/no Observable.*Feed\.watch/);
    expect(() => {
      class Feed {
        @DistributedLock('a', { coalesce: true })
        async *rows() {}
      }
      return Feed;
    }).toThrow(/generator.*Feed\.rows/);
    expect(() => {
      class Feed {
        @LockScope()
        @DistributedLock('a', { coalesce: true })
        async fill() {}
      }
      return Feed;
    }).toThrow('Feed.fill has coalesce, but no call in a scope shares a run');
  });

  test('a result that only one call could read, unless holdStream is false', async () => {
    const { cache, locks } = onKit();
    const stream = Readable.from(['row']);
    for (const result of [stream, NEVER])
      expect(await codesOf([1, 2].map((at) => cache.fill('a', at, () => result)))).toEqual(
        Array(2).fill('LOCK_USAGE'),
      );
    expect([stream.destroyed, await locks.inspect('cache:a')]).toEqual([true, null]);
    const shared = Readable.from(['row']);
    expect(await onKit({ holdStream: false }).cache.fill('a', 1, () => shared)).toBe(shared);
  });
});
