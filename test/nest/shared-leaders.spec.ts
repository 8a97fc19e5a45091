import { Injectable, Scope } from '@nestjs/common';
import { LazyModuleLoader } from '@nestjs/core';
import { currentLock, type Lock, LockService, WhileLeader } from '../../lib/index.js';
import { freePort } from '../../tooling/redis/index.js';
import { aborted, gate, sleep, until } from '../support/async.js';
import { errorsIn, moduleOf, useRedisApps } from '../support/nest.js';
import { block, LEASE, PAST_THE_LEASE } from '../thread/support.js';

const world = useRedisApps();
const SHARED = { shared: true };
const warningsIn = (logs: string[]) => logs.filter((line) => /^warn.*compete/.test(line));

function feed(options?, work: (lock: Lock) => any = (lock) => aborted(lock.signal)) {
  @Injectable()
  class Feed {
    static terms: Lock[] = [];

    @WhileLeader('feed', options)
    async lead(lock: Lock) {
      Feed.terms.push(currentLock());
      await work(lock);
    }
  }
  return Feed;
}

const boot = (...providers) => world.boot({ providers }, { shutdownTimeout: '5s' });
const load = (app, ...providers) => app.get(LazyModuleLoader).load(() => moduleOf({ providers }));

test('the election asks for the longest watchdogTimeout and maxBlockTime that a method names', async () => {
  const a = feed({ ...SHARED, watchdogTimeout: 200, maxBlockTime: '1m' });
  const [b, c] = [feed({ ...SHARED, watchdogTimeout: LEASE }), feed(SHARED)];
  const { app } = await boot(a, b, c);
  await until(() => a.terms.length);
  block(PAST_THE_LEASE);
  expect(a.terms.map(({ held }) => held)).toEqual([true]);
  const { ttl } = (await app.get(LockService).inspect('feed'))!;
  expect([ttl > 200, ttl <= LEASE]).toEqual([true, true]);
});

test('shared methods all run on one replica, and move together', async () => {
  const [a, b, c, d] = [feed(SHARED), feed({ shared: 'true' }), feed(SHARED), feed(SHARED)];
  const first = await boot(a, b);
  await until(() => a.terms.length && b.terms.length);
  const second = await boot(c, d);
  await sleep(100);
  expect([a.terms[0] === b.terms[0], c.terms, d.terms]).toEqual([true, [], []]);
  await first.app.close();
  await until(() => c.terms.length && d.terms.length);
  expect(warningsIn([...first.logs, ...second.logs])).toEqual([]);
});

test.each([
  ['none is', undefined],
  ['only one is', SHARED],
])('if %s shared, they compete, with one warning', async (_, options) => {
  const feeds = [feed(options), feed(), feed()];
  const { logs } = await boot(...feeds);
  await until(() => feeds.some(({ terms }) => terms.length));
  await sleep(100);
  expect(feeds.flatMap(({ terms }) => terms)).toHaveLength(1);
  expect(warningsIn(logs)).toEqual([expect.stringMatching(/Feed\.lead.*"feed".*shared: true/)]);
});

test('a method that fails starts again, while the other goes on in the same term', async () => {
  const [steady, failing] = [feed(SHARED), feed(SHARED, () => Promise.reject(new Error('no broker')))];
  const { logs } = await boot(steady, failing);
  await until(() => errorsIn(logs).length >= 2);
  expect([steady.terms.length, failing.terms[1] === steady.terms[0]]).toEqual([1, true]);
  expect(steady.terms[0]!.held).toBe(true);
});

test.each(['a loss', 'a release'])(
  '%s aborts all, and none starts again until all have ended',
  async (end) => {
    const finish = gate();
    const [quick, slow] = [feed(SHARED), feed(SHARED, () => finish.opened)];
    await world.boot({ providers: [quick, slow] }, { watchdogTimeout: 3000 });
    const lock = await until(() => slow.terms[0]);
    if (end === 'a loss') await (await world.rival()).forceRelease('feed');
    else await lock.release();
    await aborted(lock.signal);
    await sleep(700);
    expect([quick.terms.length, await world.held()]).toEqual([1, end === 'a loss' ? [] : ['feed']]);
    finish.open();
    await until(() => quick.terms.length === 2 && slow.terms.length === 2);
  },
);

test('the term has a token if any method asks for one', async () => {
  const [plain, fenced] = [feed(SHARED), feed({ shared: true, fencing: true })];
  await boot(plain, fenced);
  expect((await until(() => fenced.terms[0])).fencingToken).toBeGreaterThan(0);
});

describe('in a lazily loaded module', () => {
  test('a shared method joins the term that is under way, once', async () => {
    const [eager, lazy] = [feed(SHARED), feed(SHARED)];
    const { app } = await boot(eager);
    await until(() => eager.terms.length);
    const module = moduleOf({ providers: [lazy, { provide: 'alias', useExisting: lazy }] });
    for (let i = 0; i < 2; i++) await app.get(LazyModuleLoader).load(() => module);
    await until(() => lazy.terms.length);
    expect([lazy.terms.length, lazy.terms[0] === eager.terms[0]]).toEqual([1, true]);
  });

  test('one that needs a token never runs in a term without one', async () => {
    const [eager, lazy] = [feed(SHARED), feed({ shared: true, fencing: true })];
    const { app } = await boot(eager);
    await until(() => eager.terms.length);
    await load(app, lazy);
    expect((await until(() => lazy.terms[0])).fencingToken).toBeGreaterThan(0);
  });

  test('a load that outlasts the boot starts the real instance', async () => {
    const [begun, connected] = [gate(), gate()];
    const seen: unknown[] = [];
    @Injectable()
    class Relay {
      broker = 'connected';

      @WhileLeader('relay')
      async lead(lock: Lock) {
        seen.push(this.broker);
        await aborted(lock.signal);
      }
    }
    Reflect.defineMetadata('design:paramtypes', ['broker'], Relay);
    const broker = { provide: 'broker', useFactory: () => (begun.open(), connected.opened.then(() => 1)) };
    const useFactory = (loader: LazyModuleLoader) => {
      void loader.load(() => moduleOf({ providers: [Relay, broker] }));
      return begun.opened.then(() => 1);
    };
    await boot({ provide: 'loads', inject: [LazyModuleLoader], useFactory });
    await sleep(100);
    connected.open();
    await until(() => seen.length);
    expect(seen).toEqual(['connected']);
  });

  test('a leader that is no singleton is logged, and the module loads', async () => {
    const { app, logs } = await boot();
    await load(app, { provide: 'feed', useClass: feed(), scope: Scope.REQUEST });
    expect(errorsIn(logs)).toEqual([expect.stringContaining('needs a singleton')]);
  });

  test('nothing starts once the shutdown has begun', async () => {
    const lazy = feed();
    const onModuleDestroy = () => load(app, lazy).then(() => sleep(100));
    const { app } = await boot({ provide: 'late', useValue: { onModuleDestroy } });
    await app.close();
    expect(lazy.terms).toEqual([]);
  });
});

test('one shared method cannot detach the lock from under the others', async () => {
  const [a, b] = [feed(SHARED), feed(SHARED)];
  await boot(a, b);
  await until(() => a.terms.length && b.terms.length);
  await expect(a.terms[0]!.detach('1m')).rejects.toThrow('shared');
  expect(b.terms[0]!.held).toBe(true);
});

test("a candidate sits out an outage, whatever the module's outageWaitTime", async () => {
  const redis = `redis://127.0.0.1:${await freePort()}`;
  const { locks, logs } = await world.boot({ providers: [feed()] }, { redis, outageWaitTime: 0 });
  await expect(locks.acquire('later', { outageWaitTime: 100 })).rejects.toThrow('ECONNREFUSED');
  expect(logs.filter((line) => line.includes('The leader'))).toEqual([]);
});
