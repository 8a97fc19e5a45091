// What an operator reads.
import { startProxy, startRedis } from '../../tooling/redis/index.js';
import { aborted, failure, sleep, uniqueKey, until } from '../support/async.js';
import {
  sharedServer,
  startBehindProxy,
  startConnected,
  stopAfterTest,
  times,
  untilAvailable,
} from '../support/faults.js';

const server = sharedServer();
const aboutLocks = (logs: string[]) => logs.filter((line) => !line.includes('dependencies initialized'));

it.each(['refuse', 'silence'] as const)(
  'after %s(), 500 lost locks and their outage take three lines',
  async (cut) => {
    const { locks, logs, proxy } = await startBehindProxy(server, {
      watchdogTimeout: 1500,
      storeTimeout: 400,
    });
    const held = await Promise.all(times(500, () => locks.acquire(uniqueKey())));
    // On a busy machine, taking the locks can time out once.
    logs.length = 0;
    proxy[cut]();
    await Promise.all(held.map(({ signal }) => aborted(signal)));
    await Promise.all(times(50, () => failure(locks.tryAcquire(uniqueKey()))));
    proxy.restore();
    await locks.withLock(uniqueKey(), () => {});
    expect(aboutLocks(logs)).toEqual([
      expect.stringMatching(/^error: Locks are unavailable: .*Redis/),
      expect.stringMatching(/^warn: .*not held any more.*\d+ more locks were lost/),
      'log: Locks are available again',
    ]);
  },
);

it('logs the start and end of each outage of an idle application', async () => {
  const { logs, proxy } = await startBehindProxy(server);
  for (const outage of [1, 2]) {
    proxy.refuse();
    await sleep(300);
    proxy.restore();
    await until(() => aboutLocks(logs).length === 2 * outage);
  }
  expect(aboutLocks(logs).map((line) => line.split(':')[0])).toEqual(['error', 'log', 'error', 'log']);
});

it('logs nothing about an outage at shutdown', async () => {
  const { app, locks, logs } = await startConnected({ redis: server.url });
  await locks.withLock(uniqueKey(), () => {});
  await app.close();
  await sleep(100);
  expect(aboutLocks(logs)).toEqual([]);
});

it.each(['allkeys-lru', 'allkeys-lfu'])('warns once of the eviction policy %s', async (policy) => {
  const evicting = await stopAfterTest(
    startRedis({ args: ['--maxmemory', '64mb', '--maxmemory-policy', policy] }),
  );
  const proxy = await stopAfterTest(startProxy(evicting));
  const { locks, logs } = await startConnected({ redis: proxy.url });
  const warnings = () => logs.filter((line) => line.startsWith('warn:'));
  await until(() => warnings().length > 0);
  proxy.reset();
  await untilAvailable(locks);
  await locks.withLock('key', () => {});
  expect(warnings()).toEqual([expect.stringContaining(policy)]);
});

it('works without a warning where the server will not tell its policy', async () => {
  const secretive = await stopAfterTest(startRedis({ args: ['--maxmemory-policy', 'allkeys-lru'] }));
  await secretive.admin.acl('SETUSER', 'default', '-info', '-config');
  const { locks, logs } = await startConnected({
    redis: { host: secretive.host, port: secretive.port, enableReadyCheck: false },
    // It needs INFO too, and has a warning of its own.
    safeFailover: false,
  });
  await locks.withLock('key', () => {});
  expect(aboutLocks(logs)).toEqual([]);
});
