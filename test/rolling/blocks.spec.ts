// 0.1.0 knows no thread, and must still find a lock as it would have written it.
import { CONFLICTS } from '../endpoints/support.js';
import { uniqueKey } from '../support/async.js';
import { block, COVERED, LEASE, PAST_THE_LEASE } from '../thread/support.js';
import { describeOldAndNew } from './support/releases.js';

describeOldAndNew((start) => {
  it('locks with a lease of their own keep 0.1.0 out through a block, in every mode', async () => {
    const [old, today] = await start();
    const held = await Promise.all(
      CONFLICTS.map(({ hold }) => today.acquire(uniqueKey(), { ...hold, ...COVERED })),
    );
    block(PAST_THE_LEASE);
    for (const [at, lock] of held.entries()) {
      const { rival } = CONFLICTS[at]!;
      const { holders, ttl } = (await old.inspect(lock.key))!;
      expect([holders, ttl <= LEASE]).toEqual([[{ owner: lock.owner, count: 1 }], true]);
      expect(await old.tryAcquire(lock.key, rival)).toBeNull();
      await lock.release();
      await old.withLock(lock.key, () => {}, { ...rival, waitTime: 0 });
    }
  });
});
