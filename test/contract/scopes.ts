import { currentLock, currentScope, type LockEvent } from '../../lib/index.js';
import { aborted, failure, gate, sleep, track, uniqueKey, until } from '../support/async.js';
import { depthOf, type StartPair } from './backends.js';

const ownerOf = ({ owner }) => owner;
const twoKeys = () => ['a', 'b'].map(uniqueKey) as [string, string];

/** Work that notes how many of its runs overlapped. */
function counted() {
  const seen = { inside: 0, most: 0 };
  const work = async ({ owner }) => {
    seen.most = Math.max(seen.most, ++seen.inside);
    await sleep(3);
    seen.inside--;
    return owner;
  };
  return { seen, work };
}

export function describeScopes(start: StartPair, { mode, hold, rival }) {
  it('keeps locks until it ends, with a result or an error', async () => {
    const [a, b] = await start();
    const keys = twoKeys();
    const work = async () => {
      await a.withLock(keys[0], () => {}, hold);
      await (await a.acquire(keys[1], hold)).release();
      for (const key of keys) expect(await b.tryAcquire(key, rival)).toBeNull();
      return 'done';
    };
    const left = () => Promise.all(keys.map((key) => b.inspect(key)));
    expect([await a.scope(work), await left()]).toEqual(['done', [null, null]]);
    const error = new Error('rolled back');
    expect(await failure(a.scope(() => work().then(() => Promise.reject(error))))).toBe(error);
    expect(await left()).toEqual([null, null]);
  });

  it('lets later calls and inner scopes re-enter, without growing deeper', async () => {
    const [a] = await start();
    const key = uniqueKey();
    const take = () => a.withLock(key, ownerOf, { ...hold, waitTime: 0 });
    const first = await a.scope(async (scope) => {
      const owner = await a.scope((inner) => (expect(inner).toBe(scope), take()));
      expect([await take(), await a.withLock(key, take, hold)]).toEqual([owner, owner]);
      expect(await depthOf(a, key)).toBe(1);
      return owner;
    });
    expect(await a.scope(take)).not.toBe(first);
  });

  it('gives first calls side by side one hold, on one key or several', async () => {
    const [a, b] = await start();
    const [[key, other], { seen, work }] = [twoKeys(), counted()];
    const blocker = await b.acquire(key, rival);
    const calls = () => [key, key, [key, other], key].map((keys) => a.withLock(keys, work, hold));
    const waiting = a.scope(() => Promise.all(calls()));
    await blocker.release();
    expect(new Set(await waiting).size).toBe(1);
    expect(new Set(await a.scope(() => Promise.all(calls()))).size).toBe(1);
    if (mode !== 'read') expect(seen.most).toBe(1);
    await until(async () => !(await a.inspect(key)) && !(await a.inspect(other)));
  });

  it('lets a second first call go on when the first gives up, and keeps nothing of a failed list', async () => {
    const [a, b] = await start();
    const [free, busy] = twoKeys();
    const blocker = await b.acquire(busy, rival);
    await a.scope(async () => {
      const first = failure(a.acquire([free, busy], { ...hold, waitTime: 30 }));
      const second = a.withLock(busy, () => 'granted', hold);
      expect((await first).code).toBe('LOCK_BUSY');
      await blocker.release();
      expect([await second, await a.inspect(free)]).toEqual(['granted', null]);
    });
  });

  it('leaves a running call and an unreleased lock their keys', async () => {
    const [a, b] = await start();
    const [[key, other], began, finish] = [twoKeys(), gate(), gate()];
    let running;
    const lock = await a.scope(async () => {
      running = a.withLock(key, () => (began.open(), finish.opened), hold);
      await began.opened;
      return a.acquire(other, hold);
    });
    expect([await depthOf(b, key), await depthOf(b, other), lock.held]).toEqual([1, 1, true]);
    finish.open();
    await Promise.all([running, lock.release()]);
    expect([await b.inspect(key), await b.inspect(other)]).toEqual([null, null]);
  });

  it('leaves out a call with reentrant false, and one that starts after the end', async () => {
    const [a] = await start();
    const [[key, other], over] = [twoKeys(), gate()];
    let late;
    const owner = await a.scope(async () => {
      await a.withLock(other, () => a.withLock(other, () => {}, hold), { ...hold, reentrant: false });
      expect(await a.inspect(other)).toBeNull();
      late = over.opened.then(() => a.withLock(key, ownerOf, hold));
      const owner = await a.withLock(key, ownerOf, hold);
      expect(await a.tryAcquire(key, { ...rival, reentrant: false })).toBeNull();
      return owner;
    });
    over.open();
    expect(await late).not.toBe(owner);
    expect(await a.inspect(key)).toBeNull();
  });

  it('renews a lock as its calls asked, and rejects for one that ran out', async () => {
    const [a] = await start({ watchdogTimeout: 1200 });
    const [renewed, leased] = twoKeys();
    const work = async ({ signal }) => {
      await a.withLock(renewed, () => a.withLock(renewed, () => {}, hold), { ...hold, leaseTime: 1200 });
      await a.withLock(leased, () => {}, { ...hold, leaseTime: 1500 });
      await aborted(signal);
      return depthOf(a, renewed);
    };
    const error = await failure(a.scope(work));
    expect(error).toMatchObject({ code: 'LOCK_LOST', reason: 'expired', key: leased });
    expect(error.result).toBeGreaterThan(0);
  });

  it('tells of a loss, and never takes the lock afresh', async () => {
    const [a] = await start();
    const key = uniqueKey();
    const lost = { code: 'LOCK_LOST', reason: 'removed', key };
    const work = async ({ signal, assertHeld }) => {
      await a.withLock(key, () => {}, hold);
      assertHeld();
      await a.forceRelease(key);
      expect(signal.reason).toMatchObject(lost);
      expect(() => currentScope().assertHeld()).toThrow('an operator forced its release');
      expect(await failure(a.acquire(key, hold))).toMatchObject(lost);
      return 'committed';
    };
    expect(await failure(a.scope(work))).toMatchObject({ ...lost, result: 'committed' });
  });

  it('rejects for a loss that only the release shows', async () => {
    const [a, b] = await start();
    const key = uniqueKey();
    const work = () => a.withLock(key, () => {}, hold).then(() => b.forceRelease(key));
    expect(await failure(a.scope(work))).toMatchObject({ code: 'LOCK_LOST', key });
  });

  if (mode !== 'read') {
    it('keeps its turn in a lock around it, so that scopes side by side do not mix', async () => {
      const [a] = await start();
      const [key, { seen, work }] = [uniqueKey(), counted()];
      const take = () => a.withLock(key, () => {}, hold);
      const unit = () =>
        a.scope(() => Promise.all([take(), take()]).then(() => work(currentLock()).then(take)));
      await a.withLock(key, () => Promise.all([unit(), unit(), unit()]), hold);
      expect([seen.most, await a.inspect(key)]).toEqual([1, null]);
    });
  }
}

export function describeScopesAcrossModes(start: StartPair) {
  it('refuses a write after a read, and allows both after a write', async () => {
    const [a] = await start();
    const key = uniqueKey();
    const take = (mode) => a.withLock(key, ownerOf, { mode });
    const upgrade = failure(a.scope(() => take('read').then(() => take('write'))));
    expect((await upgrade).message).toContain('take the write lock first');
    await a.scope(async () => {
      const owner = await take('write');
      expect([await take('read'), await take('write')]).toEqual([owner, owner]);
    });
  });

  it('takes one permit, and lets reads that do not wait in side by side', async () => {
    const [a] = await start();
    const [[pool, shared], { seen, work }] = [twoKeys(), counted()];
    const thrice = (key, work, options) => Promise.all([1, 2, 3].map(() => a.withLock(key, work, options)));
    await a.scope(async () => {
      await thrice(pool, work, { mode: 'semaphore', permits: 3 });
      await thrice(shared, ownerOf, { mode: 'read', waitTime: 0 });
      for (const key of [pool, shared]) await until(async () => (await a.inspect(key))!.holders.length === 1);
    });
    expect(seen.most).toBe(1);
  });

  it('ends a deadlock of opposite orders at waitTime, and has none if a list comes first', async () => {
    const [a, b] = await start();
    const keys = twoKeys();
    const [has, both] = [
      [gate(), gate()],
      [a, b],
    ];
    const crossing = both.map((locks, index) =>
      locks.scope(async () => {
        await locks.withLock(keys[index]!, () => has[index]!.open());
        await has[1 - index]!.opened;
        await locks.withLock(keys[1 - index]!, () => {}, { waitTime: index === 0 ? 50 : '30s' });
      }),
    );
    expect((await Promise.all([failure(crossing[0]!), crossing[1]]))[0].code).toBe('LOCK_BUSY');
    const ordered = (locks, index) =>
      locks.scope(async () => {
        for (const key of [keys, keys[index], keys[1 - index]]) await locks.withLock(key, () => sleep(2));
      });
    await Promise.all(both.map(ordered));
  });

  it('lets a list wait beside a call that nests the same keys', async () => {
    const [a] = await start();
    const [first, second] = twoKeys();
    const nesting = () => a.withLock(first, () => sleep(5).then(() => a.withLock(second, () => 'nested')));
    const both = () => Promise.all([nesting(), a.withLock([first, second], () => 'list')]);
    expect(await a.scope(both)).toEqual(['nested', 'list']);
  });

  it('lasts for an inner scope that outlives it, and does not wait for that', async () => {
    const [a] = await start();
    const [key, commit] = [uniqueKey(), gate()];
    let inner;
    await a.scope(async () => {
      await a.withLock(key, () => {});
      inner = track(a.scope(() => commit.opened));
    });
    expect([inner.settled, await depthOf(a, key)]).toEqual([false, 1]);
    commit.open();
    await inner;
    expect(await a.inspect(key)).toBeNull();
  });

  it('keeps one token, and tells of the release when it happens', async () => {
    const [a] = await start({ fencing: true });
    const key = uniqueKey();
    const events: LockEvent[] = [];
    a.events$.subscribe((event) => events.push(event));
    const releases = () => events.filter((event) => event.type === 'released' && !event.reentered);
    const token = () => a.withLock(key, ({ fencingToken }) => fencingToken!);
    const first = await a.scope(async () => {
      const first = await token();
      expect([await token(), releases()]).toEqual([first, []]);
      return first;
    });
    await until(() => releases().length === 1);
    expect(await a.scope(token)).toBeGreaterThan(first);
  });
}
