import { MemoryStore } from '../../lib/addons/testing/memory/memory-store.js';
import { MODES } from '../contract/backends.js';
import { closeAfterTest } from '../support/apps.js';
import { failure, sleep, until } from '../support/async.js';
import { serviceOn } from '../support/routed-store.js';

async function startInterrupted(options = {}) {
  const store = new MemoryStore();
  const locks = serviceOn(store, { watchdogTimeout: 900 });
  closeAfterTest(locks.engine);
  const losses: unknown[] = [];
  locks.events$.subscribe((event) => event.type === 'lost' && losses.push(event));
  const lock = await locks.acquire('a', options);
  locks.engine.holds.first('a')!.interrupt('removed');
  return { store, locks, lock, losses };
}

it.each(MODES)('an interrupted hold in mode $mode tells its holder', async ({ hold }) => {
  const { lock } = await startInterrupted(hold);
  expect([lock.held, lock.signal.reason.reason]).toEqual([false, 'removed']);
});

it('an interrupted hold is renewed until it is released', async () => {
  const { locks, lock, losses } = await startInterrupted();
  await sleep(1200);
  expect(await locks.tryAcquire('a')).toBeNull();
  expect((await failure(lock.release())).reason).toBe('removed');
  expect(await locks.inspect('a')).toBeNull();
  expect(losses).toHaveLength(1);
});

it('an interrupted hold ends, with no second loss, once the store no longer has it', async () => {
  const { store, locks, losses } = await startInterrupted();
  await store.directory.evict((await locks.inspect('a'))!);
  await until(() => locks.engine.holds.size === 0);
  expect(losses).toHaveLength(1);
});
