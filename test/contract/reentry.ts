import { currentLock, LockBusyError } from '../../lib/index.js';
import { failure, gate, sleep, track, uniqueKey } from '../support/async.js';
import { depthOf, type StartPair } from './backends.js';

export function describeReentry(start: StartPair, { mode, hold, rival }) {
  it('re-enters as the same owner, and the store shows the depth', async () => {
    const [a] = await start();
    const key = uniqueKey();
    const depths: number[] = [];
    const nest = (levels: number, owner?: string) =>
      a.withLock(
        key,
        async (lock) => {
          expect(lock.owner).toBe(owner ?? lock.owner);
          depths.push(await depthOf(a, key));
          if (levels > 1) await nest(levels - 1, lock.owner);
          depths.push(await depthOf(a, key));
        },
        { ...hold, waitTime: 0 },
      );
    await nest(3);
    expect(depths).toEqual([1, 2, 3, 3, 2, 1]);
    expect(await a.inspect(key)).toBeNull();
  });

  it('re-enters through a lock on another key, and currentLock finds each', async () => {
    const [a] = await start();
    const [key, other] = [uniqueKey(), uniqueKey()];
    await a.withLock(
      key,
      (outer) =>
        a.withLock(other, async (inner) => {
          expect(currentLock()).toBe(inner);
          expect(currentLock(key)).toBe(outer);
          expect(await a.withLock(key, (lock) => lock.owner, hold)).toBe(outer.owner);
        }),
      hold,
    );
  });

  it('does not re-enter for another service, with reentrant false, or after the hold', async () => {
    const [a, b] = await start();
    const [key, over] = [uniqueKey(), gate()];
    let late;
    const first = await a.withLock(
      key,
      async (lock) => {
        expect(await b.tryAcquire(key, rival)).toBeNull();
        expect(await a.tryAcquire(key, { ...rival, reentrant: false })).toBeNull();
        late = over.opened.then(() => a.withLock(key, ({ owner }) => owner, hold));
        return lock.owner;
      },
      hold,
    );
    over.open();
    expect(await late).not.toBe(first);
  });

  it('re-enters an acquired lock only through run', async () => {
    const [a] = await start();
    const key = uniqueKey();
    const lock = await a.acquire(key, hold);
    expect(await a.tryAcquire(key, rival)).toBeNull();
    expect(await lock.run(() => a.withLock(key, () => depthOf(a, key), hold))).toBe(2);
    expect(lock.held).toBe(true);
  });

  it('re-enters from a query that starts only when it is awaited', async () => {
    const [a] = await start();
    const key = uniqueKey();
    const nest = () => a.withLock(key, () => depthOf(a, key), { ...hold, waitTime: 0 });
    const lazy = () => ({ then: (resolve, reject) => void nest().then(resolve, reject) });
    expect(await a.withLock(key, lazy, hold)).toBe(2);
    expect(await (await a.acquire(key, hold)).run(lazy)).toBe(2);
  });

  it(`lets calls that re-enter side by side ${mode === 'read' ? 'overlap' : 'take turns'}`, async () => {
    const [a] = await start();
    const key = uniqueKey();
    let [inside, most] = [0, 0];
    const work = async () => {
      most = Math.max(most, ++inside);
      await a.withLock(key, () => sleep(5), hold);
      inside--;
    };
    await a.withLock(key, () => Promise.all([1, 2, 3].map(() => a.withLock(key, work, hold))), hold);
    expect(most).toBe(mode === 'read' ? 3 : 1);
  });

  if (mode !== 'read') {
    it('bounds the wait for a turn by waitTime and signal', async () => {
      const [a] = await start();
      const key = uniqueKey();
      const work = async () => {
        const sibling = await a.acquire(key, hold);
        expect(await failure(a.acquire(key, { ...hold, waitTime: 30 }))).toBeInstanceOf(LockBusyError);
        expect((await failure(a.acquire(key, { ...hold, signal: AbortSignal.timeout(30) }))).name).toBe(
          'TimeoutError',
        );
        await sibling.release();
        expect(await a.withLock(key, () => depthOf(a, key), { ...hold, waitTime: 0 })).toBe(2);
      };
      await a.withLock(key, work, hold);
    });
  }

  it('keeps the lock for re-entered calls that outlive their parent, which does not wait', async () => {
    const [a, b] = await start();
    const [key, finish] = [uniqueKey(), gate()];
    let children;
    const child = () => a.withLock(key, (lock) => finish.opened.then(() => lock.owner), hold);
    const detach = (lock) => {
      children = track(Promise.all([child(), child()]));
      return lock.owner;
    };
    const owner = await a.withLock(key, detach, hold);
    expect(await b.tryAcquire(key, rival)).toBeNull();
    expect(children.settled).toBe(false);
    finish.open();
    expect(await children).toEqual([owner, owner]);
    expect(await b.inspect(key)).toBeNull();
  });

  it('never takes a lost hold afresh by re-entry, run or extend', async () => {
    const [a, b] = await start();
    const key = uniqueKey();
    const lock = await a.acquire(key, hold);
    await b.forceRelease(key);
    let ran = false;
    const work = () => (ran = true);
    const lost = { code: 'LOCK_LOST', reason: 'removed', key };
    await expect(lock.run(() => a.withLock(key, work, hold))).rejects.toMatchObject(lost);
    await expect(lock.run(work)).rejects.toMatchObject(lost);
    await expect(lock.extend('1m')).rejects.toMatchObject(lost);
    await expect(lock.release()).rejects.toMatchObject(lost);
    expect([ran, await b.inspect(key)]).toEqual([false, null]);
  });

  it("does not let a loss listener re-enter some other call's lock", async () => {
    const [a] = await start();
    const [key, other, outcome] = [uniqueKey(), uniqueKey(), gate<unknown>()];
    const doomed = await a.acquire(other);
    doomed.signal.addEventListener('abort', () => outcome.open(a.tryAcquire(key, rival)));
    await a.withLock(
      key,
      async () => (await a.forceRelease(other)) && expect(await outcome.opened).toBeNull(),
      hold,
    );
  });
}
