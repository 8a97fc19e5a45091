// The thread's own life, and what goes wrong around a block.
import { execFile } from 'node:child_process';
import { createSecureContext } from 'node:tls';
import { promisify } from 'node:util';
import { jest } from '@jest/globals';
import { startAppProcess } from '../support/app-process.js';
import { startReplicaApp } from '../support/apps.js';
import { aborted, failure, sleep, uniqueKey } from '../support/async.js';
import { describeWithBinary, sharedServer, startBehindProxy, startConnected } from '../support/faults.js';
import { block, COVERED, LEASE, PAST_THE_LEASE, workerOf } from './support.js';

const server = sharedServer();
const start = (settings = {}) => startConnected({ redis: server.url, ...settings });

it('starts one thread at first need, and stops it at shutdown', async () => {
  const { app, locks } = await start();
  await locks.withLock(uniqueKey(), () => {}, { maxBlockTime: 0 });
  await locks.withLock(uniqueKey(), () => {}, { leaseTime: '5s' });
  expect(workerOf(locks)).toBeUndefined();
  const workers = await Promise.all(
    [1, 2].map(() => locks.withLock(uniqueKey(), () => workerOf(locks)!, COVERED)),
  );
  expect([workers[0] === workers[1], workers[0]!.threadId > 0]).toEqual([true, true]);
  await app.close();
  expect(workers[0]!.threadId).toBe(-1);
});

it('keeps no process alive', async () => {
  const script = `
    import { LockService } from './dist/esm/index.js';
    import { createEngine } from './dist/esm/nest/module/engine-factory.js';
    const locks = new LockService(createEngine({ redis: process.env.REDIS_URL, maxBlockTime: '1m' }));
    console.log(await locks.withLock('key', (lock) => lock.held));
    locks.engine.store.close();`;
  const env = { ...process.env, REDIS_URL: server.url, FORCE_COLOR: '0' };
  const running = promisify(execFile)(process.execPath, ['--input-type=module', '-e', script], {
    env,
    timeout: 30_000,
  });
  expect((await running).stdout).toBe('true\n');
});

it('renews from the main thread when the thread dies, and starts another for the same holds', async () => {
  const { locks, logs } = await start(COVERED);
  const lock = await locks.acquire(uniqueKey());
  await workerOf(locks)!.terminate();
  await locks.withLock(uniqueKey(), () => block(PAST_THE_LEASE));
  expect(lock.held).toBe(true);
  expect(logs).toContainEqual(expect.stringMatching(/^error: The thread for maxBlockTime has died/));
});

it("keeps real time under a test's fake timers", async () => {
  const { locks } = await start(COVERED);
  jest.useFakeTimers();
  try {
    jest.advanceTimersByTime(3_600_000);
    await locks.withLock(uniqueKey(), () => block(PAST_THE_LEASE));
  } finally {
    jest.useRealTimers();
  }
});

it('tells straight after a block of a key that was removed during it', async () => {
  const { locks } = await start({ ...COVERED, watchdogTimeout: 2400 });
  const lock = await locks.acquire(uniqueKey());
  await server.admin.del(`lock:${lock.key}`);
  // Before its deadline, so only the thread can know.
  block(1600);
  expect(lock.signal.reason).toMatchObject({ reason: 'removed' });
});

it('is not revived by a renewal that is answered after the deadline', async () => {
  // The proxy runs on this event loop, so the thread's renewal goes nowhere until the block ends.
  const { locks } = await startBehindProxy(server, COVERED);
  const lock = await locks.acquire(uniqueKey());
  await server.admin.persist(`lock:${lock.key}`);
  block(LEASE);
  expect(await aborted(lock.signal)).toMatchObject({ reason: 'not-renewed' });
});

it("does not let a renewal under way stretch what holdAtLeast leaves, or undo a nested call's end", async () => {
  const { locks, proxy } = await startBehindProxy(server, { ...COVERED, watchdogTimeout: 3000 });
  const left = await locks.acquire(uniqueKey(), { holdAtLeast: 2500 });
  const write = await locks.acquire(uniqueKey(), { mode: 'write' });
  const reads = [await write.run(() => locks.acquire(write.key, { mode: 'read' }))];
  reads.push(await reads[0]!.run(() => locks.acquire(write.key, { mode: 'read' })));
  // Only the thread leaves the last argument, a count, empty. It sends again once it has reconnected.
  const caught = proxy.holdNextRequest('\\$0\r\n\r\n(\\*|$)');
  block(1400);
  await Promise.all([left.release(), write.release(), reads[1]!.release(), caught]);
  await sleep(200);
  expect(await server.admin.pttl(`lock:${left.key}`)).toBeLessThan(1100);
  expect(await locks.inspect(write.key)).toMatchObject({ mode: 'read', holders: [{ count: 1 }] });
});

describeWithBinary('in another process', () => {
  it('keeps a rival out while it is blocked, and not for longer than its lease once it is killed', async () => {
    const [{ locks }, key] = [await start(), uniqueKey()];
    const other = await startAppProcess({ redis: { host: server.host, port: server.port } });
    await other.ask('acquire', key, COVERED);
    void other.ask('block', 50_000);
    expect(await locks.tryAcquire(key, { waitTime: PAST_THE_LEASE })).toBeNull();
    await other.kill();
    expect(await server.admin.pttl(`lock:${key}`)).toBeLessThanOrEqual(LEASE);
    await locks.withLock(key, () => {}, { waitTime: '10s' });
  });
});

describe('a call fails before its work starts', () => {
  const work = jest.fn();
  afterEach(() => expect(work).not.toHaveBeenCalled());

  it.each([
    ['natMap', () => ({ natMap: () => null })],
    ['tls.checkServerIdentity', () => ({ tls: { checkServerIdentity: () => undefined } })],
    ['tls.secureContext', () => ({ tls: { secureContext: createSecureContext() } })],
  ])('if %s cannot cross to a thread, even one that would run through an outage', async (name, options) => {
    const { locks } = await startReplicaApp({
      redis: { host: server.host, port: server.port, ...options() },
    });
    for (const onUnavailable of ['throw', 'run'] as const) {
      expect(await failure(locks.withLock('key', work, { ...COVERED, onUnavailable }))).toMatchObject({
        code: 'LOCK_USAGE',
        message: expect.stringContaining(`thread for maxBlockTime cannot start: the client option ${name}`),
      });
    }
  });

  it('if the thread never comes up, which is no outage to run through', async () => {
    const { locks } = await start({ storeTimeout: 500 });
    jest.spyOn(locks.engine.backgroundRenewer as any, 'ensureStarted').mockImplementation(() => {});
    const call = locks.withLock('key', work, { ...COVERED, waitTime: 0, onUnavailable: 'run' });
    expect(await failure(call)).toMatchObject({ message: expect.stringContaining('too long to start') });
  });

  it('if only the thread cannot connect', async () => {
    const { locks } = await start();
    const [, most] = await server.admin.config('GET', 'maxclients');
    await server.admin.config('SET', 'maxclients', 1);
    const error = await failure(locks.withLock('key', work, { ...COVERED, waitTime: 0 })).finally(() =>
      server.admin.config('SET', 'maxclients', most),
    );
    expect(error).toMatchObject({
      code: 'LOCK_UNAVAILABLE',
      message: expect.stringContaining('thread for maxBlockTime is not connected'),
    });
    await locks.withLock('key', () => {}, COVERED);
  });

  it('if its signal aborts, or the application shuts down, while the thread starts', async () => {
    const { app, locks } = await start();
    const controller = new AbortController();
    const calls = [{ signal: controller.signal }, {}].map((options) =>
      failure(locks.withLock('key', work, { ...COVERED, ...options })),
    );
    controller.abort(new Error('never mind'));
    await app.close();
    expect((await Promise.all(calls)).map(({ message }) => message)).toEqual([
      'never mind',
      expect.stringContaining('shutting down'),
    ]);
  });
});

it('lets a call run through an outage that keeps the thread from connecting', async () => {
  const { locks, proxy } = await startBehindProxy(server, { storeTimeout: 500 });
  proxy.silence();
  const options = { ...COVERED, waitTime: 0, onUnavailable: 'run' } as const;
  expect(await locks.withLock('key', (lock) => lock.held, options)).toBe(false);
});
