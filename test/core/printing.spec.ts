// Whatever the API hands out ends up in a log sooner or later.
import { inspect } from 'node:util';
import { TerminusModule } from '@nestjs/terminus';
import { LockHealthIndicator } from '../../lib/addons/health/index.js';
import { currentLock, DistributedLockModule, LockService, WatchdogService } from '../../lib/index.js';
import { LockTestKit } from '../../lib/addons/testing/index.js';
import { startProxy, startRedis } from '../../tooling/redis/index.js';
import { closeAfterTest, startLocks } from '../support/apps.js';
import { failure, until } from '../support/async.js';
import { sharedServer, stopAfterTest, untilAvailable } from '../support/faults.js';
import { bootModule, moduleOf } from '../support/nest.js';
import { eventsOf } from './support.js';

const PASSWORD = 'hunter2-secret';
const OTHER_KEY = 'somebody-elses-key';
// An error's stack takes a few kB.
const SMALL = 8000;

const server = sharedServer(() => startRedis({ password: PASSWORD }));
beforeEach(() => server.admin.flushall());

const PRINTERS = {
  'JSON.stringify': (value: unknown) => JSON.stringify(value) ?? '',
  'util.inspect': (value: unknown) => inspect(value, { depth: 10 }),
  'util.inspect with getters and hidden members': (value: unknown) =>
    inspect(value, { depth: 10, getters: true, showHidden: value instanceof Error }),
};

function flawsOf(values: Record<string, unknown>, printers: Record<string, (value) => string> = PRINTERS) {
  return Object.entries(values).flatMap(([name, value]) =>
    Object.entries(printers).flatMap(([printer, print]) => {
      const text = print(value);
      const flaws = [PASSWORD, OTHER_KEY].filter((secret) => text.includes(secret));
      if (text.length > SMALL) flaws.push(`${text.length} characters`);
      return flaws.map((flaw) => `${printer} of ${name}: ${flaw}`);
    }),
  );
}

async function start(options = {}) {
  const locking = DistributedLockModule.forRoot({ redis: server.url, shutdownTimeout: 0, ...options });
  const { app } = await bootModule(
    moduleOf({ imports: [locking, TerminusModule], providers: [LockHealthIndicator] }),
  );
  const locks = app.get(LockService);
  await locks.acquire(OTHER_KEY);
  return { app, locks };
}

describe('small and without secrets when printed', () => {
  it('a lock, held, nested, released and lost', async () => {
    const { locks } = await start();
    const [held, released, lost] = await Promise.all([
      locks.acquire(['a', 'b'], { fencing: true }),
      locks.acquire('c'),
      locks.acquire('d'),
    ]);
    await released.release();
    await locks.forceRelease('d');
    const nested = await held.run(() => locks.withLock('a', () => currentLock()));
    const parts = { signal: held.signal, aborted: lost.signal, tokens: held.fencingTokens };
    expect(flawsOf({ held, released, lost, nested, ...parts })).toEqual([]);
    expect(JSON.parse(JSON.stringify(held))).toMatchObject({ key: 'a', owner: held.owner, held: true });
  });

  it('a lock under console.dir, which ignores custom inspection', async () => {
    const { locks } = await start();
    const dir = (value: unknown) => inspect(value, { depth: 10, customInspect: false });
    expect(flawsOf({ lock: await locks.acquire('a') }, { dir })).toEqual([]);
  });

  it('the providers, and what they give', async () => {
    const { app, locks } = await start();
    await locks.acquire('a');
    const health = app.get(LockHealthIndicator);
    const values = {
      locks,
      health,
      watchdog: app.get(WatchdogService),
      result: await health.isHealthy(),
      events$: locks.events$,
      info: await locks.inspect('a'),
      list: locks.list('a'),
    };
    expect(flawsOf(values)).toEqual([]);
  });

  it('the test kit', async () => {
    const kit = closeAfterTest(new LockTestKit());
    await kit.locks.acquire(OTHER_KEY);
    expect(flawsOf({ kit, replica: kit.replica(), lock: await kit.locks.acquire('a') })).toEqual([]);
  });

  it('errors', async () => {
    const { locks } = await start();
    await locks.acquire('a');
    await server.admin.set('lock:text', 'no lock');
    const stranger = await startLocks({ redis: `redis://nobody:${PASSWORD}@${server.host}:${server.port}` });
    const errors = {
      busy: await failure(locks.acquire('a', { waitTime: 0 })),
      key: await failure(locks.acquire('')),
      usage: await failure(locks.acquire('text')),
      lost: await failure(locks.withLock('b', (lock) => locks.forceRelease('b').then(() => lock))),
      login: await failure(stranger.acquire('a')),
    };
    expect(errors.login.message).toContain('WRONGPASS');
    expect(flawsOf(errors)).toEqual([]);
  });

  it('events, and the errors of an outage', async () => {
    const proxy = await stopAfterTest(startProxy(server));
    const redis = { host: proxy.host, port: proxy.port, password: PASSWORD };
    const locks = await startLocks({ redis, watchdogTimeout: '3s', storeTimeout: 500 });
    await untilAvailable(locks);
    const events = eventsOf(locks);
    await locks.withLock('a', () => locks.tryAcquire('a', { reentrant: false }));
    const { signal } = await locks.acquire('b');
    proxy.refuse();
    const unavailable = await failure(locks.tryAcquire('c'));
    await until(() => events.some(({ type }) => type === 'lost'));
    const byType = Object.fromEntries(events.map((event) => [event.type, event]));
    expect(Object.keys(byType).sort()).toEqual(['acquired', 'busy', 'lost', 'released', 'renewal-failed']);
    expect(flawsOf({ ...byType, unavailable, reason: signal.reason })).toEqual([]);
  });
});
