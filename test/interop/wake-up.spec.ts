import { expect, it } from '@jest/globals';
import { until } from '../../tooling/redis/index.js';
import { lockChannel, readWriteChannel } from './support/names.js';
import { describeOnEachTopology, type Mode, promptly } from './support/world.js';

const HOLDER_AND_WAITER: [Mode, Mode][] = [
  ['exclusive', 'exclusive'],
  ['fair', 'fair'],
  ['write', 'write'],
  ['write', 'read'],
  ['read', 'write'],
];
const HAND_OVERS = 7;
// Each release comes just after our waiter fell asleep, so its poll would come most of a second later.
const SOONER_THAN_A_POLL = 200;

describeOnEachTopology('Wake-ups shared with Redisson', (world) => {
  // Redisson does not poll: without a message it sleeps until the lease ends.
  async function handOverToJava(holderMode: Mode, waiterMode: Mode, key: string) {
    const ours = await world.ourHold(holderMode, key);
    const waiting = world.javaHold(waiterMode, key);
    await world.untilAsleep(waiterMode, key);
    await ours.release();

    const theirs = await promptly(waiting);
    expect(await theirs.holdCount()).toBe(1);
    await theirs.unlock();
  }

  async function medianHandOverToUs(holderMode: Mode, waiterMode: Mode, newKey: () => string) {
    const delays: number[] = [];
    while (delays.length < HAND_OVERS) {
      const key = newKey();
      const theirs = await world.javaHold(holderMode, key);
      const waiting = world.ourHold(waiterMode, key);
      await world.untilAsleep(waiterMode, key);

      const releasedAt = performance.now();
      await theirs.unlock();
      const ours = await promptly(waiting);
      delays.push(performance.now() - releasedAt);
      await ours.release();
    }
    return delays.sort((a, b) => a - b)[(HAND_OVERS - 1) / 2];
  }

  it.each(HOLDER_AND_WAITER)("our %s release wakes Redisson's %s waiter", (holderMode, waiterMode) =>
    handOverToJava(holderMode, waiterMode, world.key),
  );

  it.each(HOLDER_AND_WAITER)("Redisson's %s release wakes our %s waiter", async (holderMode, waiterMode) => {
    const delay = await medianHandOverToUs(holderMode, waiterMode, () => world.newKey());
    expect(delay).toBeLessThan(SOONER_THAN_A_POLL);
  });

  it.each(['{tenant}:job', 'commande:é:注文'])('agrees on the channel for a key such as %s', async (stem) => {
    const newKey = () => `${stem}:${world.newKey()}`;
    await handOverToJava('exclusive', 'exclusive', newKey());
    expect(await medianHandOverToUs('exclusive', 'exclusive', newKey)).toBeLessThan(SOONER_THAN_A_POLL);
  });

  it.each<[Mode, string, (key: string) => string]>([
    ['exclusive', '0', lockChannel],
    ['read', '0', readWriteChannel],
    ['write', '1', readWriteChannel],
  ])('publishes for a %s release what Redisson does: %s', async (mode, message, channelOf) => {
    const heard = await world.topology.listen(channelOf(world.key));

    await (await world.javaHold(mode)).unlock();
    await until(() => heard.length >= 1);
    await (await world.ourHold(mode)).release();
    await until(() => heard.length >= 2);

    expect(heard).toEqual([message, message]);
  });
});
