// A block that begins elsewhere, while a call or the thread is in the midst of something.
import { within } from '../../lib/store/connection/delay.js';
import { sleep, uniqueKey, until } from '../support/async.js';
import { sharedServer, startBehindProxy, startConnected } from '../support/faults.js';
import { block, COVERED, LEASE, PAST_THE_LEASE, workerOf } from './support.js';

const server = sharedServer();
const start = (settings = {}) => startConnected({ redis: server.url, ...settings });
const untilSent = () => new Promise(setImmediate);

it.each([
  ['after its lease', PAST_THE_LEASE],
  ['with hardly any lease left', LEASE - 100],
])('asks again for a grant that is read %s, even without waitTime', async (_, time) => {
  const { locks } = await start(COVERED);
  await locks.withLock([uniqueKey(), uniqueKey()], () => {});
  const options = { waitTime: 0, fencing: true };
  const calls = [uniqueKey(), [uniqueKey(), uniqueKey()]].map((keys) => locks.acquire(keys, options));
  await untilSent();
  block(time);
  const resumedAt = performance.now();
  for (const lock of await Promise.all(calls)) {
    expect((lock as any).entries[0].hold.grantedAt).toBeGreaterThanOrEqual(resumedAt);
    await lock.release();
  }
});

it('takes a block for no outage when a script has yet to be sent with its source', async () => {
  const { locks } = await start({ storeTimeout: 500 });
  await server.admin.script('FLUSH');
  const call = locks.withLock(uniqueKey(), (lock) => lock.held, { waitTime: 0, onUnavailable: 'run' });
  for (let turn = 0; turn < 9; turn++) await Promise.resolve();
  block(900);
  expect(await call).toBe(true);
});

it('takes a block during the start of the thread for no outage', async () => {
  const { locks } = await start({ storeTimeout: 1000 });
  const options = { ...COVERED, waitTime: 0, onUnavailable: 'run' } as const;
  const call = locks.withLock(uniqueKey(), (lock) => lock.held, options);
  // Longer than a call waits for the thread, too.
  block(4200);
  expect(await call).toBe(true);
});

it("starts the thread ahead of the first call, if the option is the module's", async () => {
  const { locks } = await start(COVERED);
  await until(() => workerOf(locks) !== undefined);
});

it('keeps no renewal for when it has reconnected, as that would reach past maxHoldTime', async () => {
  // The proxy runs on this event loop, so nobody reconnects until the block ends.
  const { locks, proxy } = await startBehindProxy(server, { ...COVERED, watchdogTimeout: 3000 });
  const lock = await locks.acquire(uniqueKey(), { maxHoldTime: 4000 });
  const limit = performance.now() + 4000;
  proxy.reset();
  await sleep(1);
  block(2200);
  await sleep(600);
  const left = limit - performance.now();
  expect(await server.admin.pttl(`lock:${lock.key}`)).toBeLessThan(left + 600);
});

it('lets a question of several round trips finish after a block that has used up its time', async () => {
  const question = server.admin.ping().then(() => server.admin.ping());
  const answer = within(500, question, () => new Error('late'));
  block(800);
  expect(await answer).toBe('PONG');
});
