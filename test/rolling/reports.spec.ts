import { startRedis } from '../../tooling/redis/index.js';
import { listed } from '../endpoints/support.js';
import { untilExplained } from '../reports/scenarios.js';
import { startConnected, stopAfterTest } from '../support/faults.js';
import { startOld } from './support/releases.js';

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
