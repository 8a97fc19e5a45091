// A process ends by itself after app.close(), and no fault ends it sooner.
import { freePort, startCluster, startProxy, startSentinel } from '../../tooling/redis/index.js';
import { startAppProcess } from '../support/app-process.js';
import { failure, uniqueKey, until } from '../support/async.js';
import { describeWithBinary, sharedServer, stopAfterTest } from '../support/faults.js';

const SETTINGS = { shutdownTimeout: 100, storeTimeout: 1000, watchdogTimeout: 1500 };
const server = sharedServer();
const addressOf = ({ host, port }) => ({ host, port });

async function expectCleanExit(app) {
  app.closeApp();
  await until(() => app.exited.settled, { timeout: 5000, what: 'the process to end' });
  expect(await app.exited).toEqual({ code: 0, signal: null, stderr: '' });
}

/** With a holder, and a waiter that has subscribed. */
async function startBusy(options) {
  const app = await startAppProcess({ ...SETTINGS, ...options });
  const key = uniqueKey();
  await app.ask('acquire', key);
  void app.ask('acquire', key);
  expect((await failure(app.ask('acquire', key, { waitTime: 300 }))).code).toBe('LOCK_BUSY');
  return Object.assign(app, { key });
}

it('ends with a holder and a waiter left', async () => {
  await expectCleanExit(await startBusy({ redis: addressOf(server) }));
});

it.each(['silence', 'refuse'] as const)('outlives a lost lock after %s(), and ends', async (cut) => {
  const proxy = await stopAfterTest(startProxy(server));
  const app = await startBusy({ redis: addressOf(proxy) });
  proxy[cut]();
  await until(async () => !(await app.ask('isHeld', app.key)));
  await expectCleanExit(app);
});

it.each([
  ['Redis', (address) => ({ redis: address, replicas: { count: 1 } })],
  ['a Sentinel', (address) => ({ redis: { sentinels: [address], name: 'primary' } })],
  ['a Cluster', (address) => ({ seeds: [address] })],
])('ends without ever having reached %s', async (_, optionsFor) => {
  const app = await startAppProcess({
    ...SETTINGS,
    ...optionsFor({ host: server.host, port: await freePort() }),
  });
  expect((await failure(app.ask('acquire', 'key', { waitTime: 0 }))).code).toBe('LOCK_UNAVAILABLE');
  await expectCleanExit(app);
});

it.each([
  ['a Sentinel', (address) => ({ redis: { sentinels: [address], name: 'primary' } })],
  ['a Cluster', (address) => ({ seeds: [address] })],
])('ends while %s keeps it waiting for an answer', async (_, optionsFor) => {
  const proxy = await stopAfterTest(startProxy(server));
  proxy.silence();
  const app = await startAppProcess({ ...SETTINGS, ...optionsFor(addressOf(proxy)) });
  expect((await failure(app.ask('acquire', 'key', { waitTime: 0 }))).code).toBe('LOCK_UNAVAILABLE');
  await expectCleanExit(app);
});

it('finishes its work and releases on SIGTERM', async () => {
  const app = await startAppProcess({ redis: addressOf(server) });
  const key = uniqueKey();
  void app.ask('work', key, 700);
  await until(() => server.admin.exists(`lock:${key}`));
  app.signal('SIGTERM');
  expect(await app.exited).toMatchObject({ stderr: '' });
  expect(await server.admin.exists(`lock:${key}`)).toBe(0);
});

describeWithBinary('with several servers', () => {
  it('ends on Sentinel', async () => {
    const { options } = await stopAfterTest(startSentinel());
    await expectCleanExit(await startBusy({ redis: options }));
  });

  it('ends on a Cluster that has just lost a node', async () => {
    const cluster = await stopAfterTest(startCluster());
    const app = await startBusy({ seeds: cluster.seeds });
    await (await cluster.masterOf(`lock:${app.key}`)).kill();
    await until(async () => !(await app.ask('isHeld', app.key)));
    await expectCleanExit(app);
  });
});
