// An old replica must wait for a scope, though 0.1.0 knows none.
import { CONFLICTS } from '../endpoints/support.js';
import { failure, sleep, track, uniqueKey } from '../support/async.js';
import { times } from '../support/faults.js';
import { describeDeploy } from './support/releases.js';

describeDeploy(({ startPair }) => {
  it.each(CONFLICTS)(
    'a scope in mode $mode keeps the old replica out until it ends',
    async ({ hold, rival }) => {
      const [{ today, old }, key] = [await startPair(), uniqueKey()];
      let waiting;
      await today.scope(async () => {
        const owner = await today.withLock(key, (lock) => lock.owner, hold);
        expect(await old.tryAcquire(key, rival)).toBeNull();
        waiting = track(old.withLock(key, () => 'granted', rival));
        await today.withLock(key, () => {}, hold);
        expect((await old.inspect(key))!.holders).toEqual([{ owner, count: 1 }]);
        expect(waiting.settled).toBe(false);
      });
      expect(await waiting).toBe('granted');
    },
  );

  it("no increment is lost between scopes and the old replica's locks", async () => {
    const [{ today, old }, key] = [await startPair(), uniqueKey()];
    let count = 0;
    const commit = (read: number) => sleep(1).then(() => (count = read + 1));
    const scoped = () => today.scope(() => today.withLock(key, () => count).then(commit));
    await Promise.all(times(20, () => [scoped(), old.withLock(key, () => commit(count))]).flat());
    expect(count).toBe(40);
  });

  it('a scope hears that the old replica has forced its lock', async () => {
    const [{ today, old }, key] = [await startPair(), uniqueKey()];
    const work = () => today.withLock(key, () => {}).then(() => old.forceRelease(key));
    expect(await failure(today.scope(work))).toMatchObject({ code: 'LOCK_LOST', reason: 'removed' });
  });
});
