import { Logger } from '@nestjs/common';
import { startProxy, startRedis } from '../../tooling/redis/index.js';
import { recordingLogger, startReplicaApp } from '../support/apps.js';
import { aborted, failure, until } from '../support/async.js';
import { sharedServer, stopAfterTest, untilAvailable, untilRenewed } from '../support/faults.js';
import { ended, expectNothingLeft, thrower } from './support.js';

const server = sharedServer();
afterEach(() => Logger.overrideLogger(false));

/** Its logger throws on every line of ours, after noting it. */
async function start(options) {
  const logger = recordingLogger();
  for (const level of ['log', 'warn', 'error']) {
    logger[level] = (message: string, ...rest: unknown[]) => {
      if (!rest.includes('DistributedLock')) return;
      logger.lines.push(message);
      throw new Error('bad logger');
    };
  }
  const started = await startReplicaApp(options, logger);
  const untilLogged = (text: string) =>
    until(() => logger.lines.some((line) => line.includes(text)), { what: `a line with "${text}"` });
  return { ...started, untilLogged };
}

describe('a logger that throws', () => {
  it('on a loss stops no renewal', async () => {
    const { app, locks, untilLogged } = await start({ redis: server.url, watchdogTimeout: '3s' });
    const [kept, lost] = await Promise.all([locks.acquire('kept'), locks.acquire('lost')]);
    await server.admin.del('lock:lost');
    expect(await ended(aborted(lost.signal))).toMatchObject({ reason: 'removed' });
    await untilLogged('not held any more');
    await untilRenewed(server, 'kept');
    await kept.release();
    await expectNothingLeft(app, server);
  });

  it("on a listener's error keeps the event from no other listener", async () => {
    const { locks, untilLogged } = await start({ redis: server.url });
    const types: string[] = [];
    locks.events$.subscribe(thrower('bad listener'));
    locks.events$.subscribe(({ type }) => types.push(type));
    await ended(locks.withLock('a', () => {}));
    await untilLogged('bad listener');
    await until(() => types.length === 2);
    expect(types).toEqual(['acquired', 'released']);
  });

  it('on an outage and its end leaves calls their own outcomes', async () => {
    const proxy = await stopAfterTest(startProxy(server));
    const { app, locks, untilLogged } = await start({ redis: proxy.url, storeTimeout: 1000 });
    await untilAvailable(locks);
    proxy.refuse();
    const errors = await ended(Promise.all(['a', 'b'].map((key) => failure(locks.tryAcquire(key)))));
    expect(errors.map(({ code }) => code)).toEqual(['LOCK_UNAVAILABLE', 'LOCK_UNAVAILABLE']);
    await untilLogged('cannot reach Redis');
    proxy.restore();
    expect(await ended(locks.withLock('a', () => 'done'))).toBe('done');
    await expectNothingLeft(app, server);
  });

  it('on the warning about eviction does not keep the connection from working', async () => {
    const evicting = await stopAfterTest(
      startRedis({ args: ['--maxmemory', '64mb', '--maxmemory-policy', 'allkeys-lru'] }),
    );
    const { locks, untilLogged } = await start({ redis: evicting.url });
    await untilLogged('allkeys-lru');
    expect(await ended(locks.withLock('a', () => 'done'))).toBe('done');
  });

  it('on the losses of a shutdown lets it end', async () => {
    const { app, locks, untilLogged } = await start({ redis: server.url, keyPrefix: 'left:' });
    const { signal } = await locks.acquire('a');
    await ended(app.close());
    expect(signal.reason).toMatchObject({ reason: 'shutdown' });
    await untilLogged('shut down');
    await server.admin.flushall();
  });
});
