import { Controller, Get, Injectable } from '@nestjs/common';
import {
  currentLock,
  DistributedLock,
  LockService,
  LockUnavailableError,
  WatchdogService,
} from '../../lib/index.js';
import { aborted, failure, gate, sleep, track, until } from '../support/async.js';
import { moduleOf, PLATFORMS, useRedisApps } from '../support/nest.js';

const world = useRedisApps();

@Injectable()
class Worker {
  @DistributedLock('work')
  async run(work: () => unknown) {
    return work();
  }
}

/** Resolves once the service turns new callers away. */
function closing(locks: LockService) {
  return until(() =>
    locks.withLock('probe', () => false).catch((error) => error.code === 'LOCK_UNAVAILABLE'),
  );
}

test('a lock is usable from every lifecycle hook of a nested module', async () => {
  const ran: string[] = [];
  @Injectable()
  class Hooks {
    onModuleInit = () => this.note('init');
    onApplicationBootstrap = () => this.note('bootstrap');
    onModuleDestroy = () => this.note('destroy');
    beforeApplicationShutdown = () => this.note('before shutdown');
    onApplicationShutdown = () => this.note('shutdown');

    @DistributedLock('hook')
    async note(hook: string) {
      ran.push(`${hook}: ${await world.held()}`);
    }
  }
  const { app } = await world.boot({ imports: [moduleOf({ imports: [moduleOf({ providers: [Hooks] })] })] });
  await app.close();
  expect(ran.splice(0)).toEqual(
    ['init', 'bootstrap', 'destroy', 'before shutdown', 'shutdown'].map((hook) => `${hook}: hook`),
  );
  Object.assign(app.get(Hooks), { note: () => {} });
});

test('a lock is usable from an async factory, before any hook', async () => {
  const useFactory = (locks: LockService) => locks.withLock('migrate', () => world.held());
  const { app } = await world.boot({
    providers: [{ provide: 'migrated', inject: [LockService], useFactory }],
  });
  expect(app.get('migrated')).toEqual(['migrate']);
});

test('a boot that fails leaves no connection to keep the process alive', async () => {
  const connections = async () => /total_connections_received:(\d+)/.exec(await world.redis.admin.info())![1];
  const before = await connections();
  const useValue = { onModuleInit: () => sleep(100).then(() => Promise.reject(new Error('no database'))) };
  await expect(world.boot({ providers: [{ provide: 'db', useValue }] })).rejects.toThrow('no database');
  expect(await connections()).toBe(before);
});

test('the watchdog runs only while there is something to watch', async () => {
  const { app, locks } = await world.boot({});
  const watchdog = app.get(WatchdogService);
  await locks.withLock('a', () => expect([watchdog.running, watchdog.heldKeys]).toEqual([true, 1]));
  await until(() => !watchdog.running);
  await locks.acquire('a');
  await app.close();
  expect([watchdog.running, watchdog.heldKeys]).toEqual([false, 0]);
});

describe('app.close()', () => {
  test('waits for running work, renews its lock meanwhile, and then releases', async () => {
    const { app, locks } = await world.boot(
      { providers: [Worker] },
      { shutdownTimeout: '20s', watchdogTimeout: 1500 },
    );
    const finish = gate();
    const work = app.get(Worker).run(async () => {
      await finish.opened;
      return locks.withLock('another', () => world.held());
    });
    await until(() => world.depth('work'));
    const closed = track(app.close());
    await closing(locks);
    await sleep(1700);
    expect(closed.settled).toBe(false);
    finish.open();
    expect(await work).toEqual(['another', 'work']);
    await closed;
    expect(await world.held()).toEqual([]);
  });

  test('aborts work that outlasts shutdownTimeout, and frees its key once it has stopped', async () => {
    const { app } = await world.boot({ providers: [Worker] }, { shutdownTimeout: 100 });
    const started = gate();
    const work = failure(app.get(Worker).run(() => (started.open(), aborted(currentLock().signal))));
    await started.opened;
    await app.close();
    expect(await work).toMatchObject({ code: 'LOCK_LOST', reason: 'shutdown' });
    expect(await world.held()).toEqual([]);
  });

  test('turns away waiters and later calls', async () => {
    await (await world.rival()).acquire('work');
    const { app } = await world.boot({ providers: [Worker] }, { shutdownTimeout: '20s' });
    const waiter = failure(app.get(Worker).run(() => 'ran'));
    await app.close();
    expect(await waiter).toBeInstanceOf(LockUnavailableError);
    await expect(app.get(Worker).run(() => 'ran')).rejects.toThrow(/shutting down/);
  });

  test('closes every connection that it opened', async () => {
    const clients = async () =>
      String(await world.redis.admin.client('LIST'))
        .trim()
        .split('\n').length;
    await until(async () => (await clients()) === 1);
    const { app, locks } = await world.boot({});
    await world.redis.admin.hset('lock:a', 'other:1', 1);
    await failure(locks.acquire('a', { waitTime: 100 }));
    expect(await clients()).toBeGreaterThan(1);
    await app.close();
    await until(async () => (await clients()) === 1);
  });

  describe.each(PLATFORMS)('on %s', (platform) => {
    async function serveSlowRoute(shutdownTimeout) {
      const [arrived, draining] = [gate(), gate()];
      @Controller()
      class Slow {
        constructor(private readonly worker: Worker) {}

        beforeApplicationShutdown() {
          draining.open();
        }

        @Get()
        async handle() {
          arrived.open();
          await draining.opened;
          await sleep(50);
          return this.worker.run(() => 'done');
        }
      }
      const metadata = { controllers: [Slow], providers: [Worker] };
      const { app, get } = await world.serve(platform, metadata, { options: { shutdownTimeout } });
      const response = get('/');
      await arrived.opened;
      await app.close();
      return response;
    }

    test('still grants locks to a request that is being drained', async () => {
      expect(await serveSlowRoute('20s')).toMatchObject({ status: 200, body: 'done' });
    });

    test('answers 503 to a request that would wait past shutdownTimeout', async () => {
      await (await world.rival()).acquire('work');
      expect((await serveSlowRoute(100)).status).toBe(503);
    });
  });
});
