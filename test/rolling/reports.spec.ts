import { parseOptions } from '../../lib/lock/options.js';
import { startRedis } from '../../tooling/redis/index.js';
import { listed } from '../endpoints/support.js';
import { untilExplained } from '../reports/scenarios.js';
import { aborted } from '../support/async.js';
import { startConnected, stopAfterTest } from '../support/faults.js';
import { PREVIOUS_OFF, startOld } from './support/releases.js';

it("reports stay out of an old replica's list, and its holders are shown without one", async () => {
  const { url: redis } = await stopAfterTest(startRedis());
  const check = async (keyPrefix: string) => {
    const [old, { locks }] = [
      await startOld({ redis, keyPrefix }),
      await startConnected({ redis, keyPrefix }),
    ];
    const [theirs] = await Promise.all([old.acquire('old'), old.acquire('forced'), locks.acquire('new')]);
    await untilExplained(locks, 'new');
    expect((await locks.explain('old'))!.holders).toEqual([
      { owner: theirs.owner, count: 1, reported: false },
    ]);
    // This leaves a notice as well.
    expect(await locks.forceRelease('forced')).toBe(true);
    // The empty prefix sees the other's locks too.
    const ownKeys = async (replica) =>
      (await listed(replica, '')).filter((key) => !/^lock:(old|new|forced)$/.test(key));
    expect([await ownKeys(old), await ownKeys(locks)]).toEqual([
      ['new', 'old'],
      ['new', 'old'],
    ]);
  };
  await Promise.all(['lock:', ''].map(check));
});

it("old and new read whole the reports of each other, with a method and without, and hear each other's notices", async () => {
  const { url: redis } = await stopAfterTest(startRedis());
  const old = await startOld({ redis, instanceName: 'old' }, PREVIOUS_OFF);
  const { locks } = await startConnected({ redis, instanceName: 'new' });
  const take = (key: string, method: string) =>
    locks.engine.acquire([key], { ...parseOptions({ name: 'order' }, key), method }, 'throw');
  const [ours] = await Promise.all([take('ours', 'Orders.pay'), old.acquire('theirs', { name: 'import' })]);
  for (const method of ['Orders.ship', 'Orders.cancel']) take('theirs', method).catch(() => {});

  for (const reader of [old, locks]) {
    const seen = await untilExplained(reader, 'theirs', (now) => now.holders[0].reported && now.waiters[1]);
    const waiter = { instance: 'new', name: 'order', count: 1 };
    expect(seen).toMatchObject({ holders: [{ instance: 'old', name: 'import' }], waiters: [waiter, waiter] });
    expect((await untilExplained(reader, 'ours')).holders).toMatchObject([
      { instance: 'new', name: 'order' },
    ]);
  }
  await old.forceRelease('ours');
  expect((await aborted(ours.signal)).message).toContain('an operator forced its release');
});
