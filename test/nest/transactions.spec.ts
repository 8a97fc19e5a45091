// What a transaction does to locks, whichever library opens it. test/recipes runs the real ones.
import { currentScope, LockBusyError, LockDeadlockError, type LockEvent } from '../../lib/index.js';
import { runTransaction } from '../../lib/lock/scopes/transaction.js';
import { aborted, failure, gate, sleep, until } from '../support/async.js';
import { errorsIn } from '../support/nest.js';
import { useEachStore } from '../support/stores.js';

const nothing = () => {};
const ownerOf = ({ owner }) => owner;

useEachStore((boot) => {
  async function start(options = {}) {
    const booted = await boot({}, options);
    const { locks } = booted;
    const ends: string[] = [];
    const begin = (beforeCommit) => async (callback) => {
      await sleep(1);
      const result = await callback().catch((error) => (ends.push('rollback'), Promise.reject(error)));
      await beforeCommit();
      ends.push('commit');
      return result;
    };
    const transaction = (work, beforeCommit: () => unknown = nothing) =>
      runTransaction(begin(beforeCommit), async () => await work(), locks.engine.callbacks) as Promise<any>;
    const isHeld = async (key = 'k') => (await locks.inspect(key)) !== null;
    return { ...booted, transaction, ends, isHeld };
  }

  test.each(['exclusive', 'fair', 'write'] as const)('keeps a(n) %s lock until its end', async (mode) => {
    const { locks, transaction, isHeld } = await start();
    const take = () => locks.withLock('k', ownerOf, { mode });
    const work = async () => expect(await take()).toBe(await take());
    await transaction(work, async () => expect(await isHeld()).toBe(true));
    expect(await isHeld()).toBe(false);
    await expect(transaction(() => take().then(() => Promise.reject('declined')))).rejects.toBe('declined');
    expect(await isHeld()).toBe(false);
  });

  test('transactions side by side take turns, also inside a lock, a scope or another transaction', async () => {
    const { locks, transaction } = await start();
    for (const around of [
      (work) => work(),
      (work) => locks.withLock('k', work),
      (work) => locks.scope(work),
      transaction,
    ]) {
      let committed = 0;
      const increment = () => {
        let written;
        const work = () => locks.withLock('k', () => (written = committed + 1));
        return transaction(work, () => sleep(2).then(() => (committed = written)));
      };
      await around(() => Promise.all(Array.from({ length: 5 }, increment)));
      expect(committed).toBe(5);
    }
  });

  test('keeps no read and no permit, even those of a scope inside it', async () => {
    const { locks, transaction, isHeld } = await start();
    const both = [gate(), gate()];
    const meet = (own) =>
      locks.withLock('pool', () => (both[own]!.open(), both[1 - own]!.opened), {
        mode: 'semaphore',
        permits: 2,
      });
    await transaction(async () => {
      await Promise.all([meet(0), meet(1)]);
      await locks.withLock('k', nothing, { mode: 'read' });
      await locks.scope(() => locks.withLock('k', nothing, { mode: 'read' }));
      expect([await isHeld('pool'), await isHeld()]).toEqual([false, false]);
      await locks.scope(() => locks.withLock('k', nothing, { mode: 'write' }));
      await locks.withLock('k', nothing, { mode: 'read' });
      expect((await locks.inspect('k'))!.mode).toBe('write');
    });
  });

  test.each([0, 1])('lets a lock be detached after %d earlier calls', async (earlier) => {
    const { locks, transaction, isHeld } = await start();
    const ticket = await transaction(async () => {
      if (earlier) await locks.withLock('k', nothing);
      return locks.withLock('k', (lock) => lock.detach('1m'));
    });
    await (await locks.resume(ticket)).release();
    expect(await isHeld()).toBe(false);
    const nested = () => locks.withLock('k', () => locks.withLock('k', (lock) => lock.detach('1m')));
    await expect(transaction(nested)).rejects.toThrow('by a nested call');
  });

  test('lets no later call into what holdAtLeast has left, which outlasts the commit', async () => {
    const { locks, transaction, isHeld } = await start();
    await transaction(async () => {
      const startedAt = performance.now();
      await locks.withLock('short', nothing, { holdAtLeast: 50 });
      expect((await locks.withLock('short', () => performance.now())) - startedAt).toBeGreaterThanOrEqual(50);
      await locks.withLock('k', nothing, { holdAtLeast: '1m' });
      expect(await locks.tryAcquire('k')).toBeNull();
    });
    expect(await isHeld()).toBe(true);
  });

  test('refuses thousands of queued calls for what holdAtLeast has left, and frees the hold', async () => {
    const { locks, transaction } = await start();
    const block = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1100);
    const queue = () => Array.from({ length: 5000 }, () => locks.tryAcquire('k', { waitTime: 1000 }));
    const results = await transaction(async () => {
      const first = await locks.acquire('k', { holdAtLeast: '1m' });
      const queued = Promise.all(queue());
      block();
      await first.release();
      return queued;
    });
    expect([new Set(results), locks.engine.idle]).toEqual([new Set([null]), true]);
  });

  test('keeps the lock of an awaited call with reentrant false, and lets a later one in', async () => {
    const { locks, transaction, isHeld } = await start();
    const alone = (work = nothing) => locks.withLock('k', work, { reentrant: false, waitTime: 0 });
    await transaction(async () => {
      await alone();
      expect(await isHeld()).toBe(true);
      await alone(async () => void (await expect(alone()).rejects.toThrow(LockBusyError)));
    });
  });

  test.each(['leaseTime', 'maxHoldTime'])('%s limits its call alone', async (limit) => {
    const { locks, transaction, ends, isHeld } = await start();
    await transaction(async () => {
      for (let i = 0; i < 2; i++) await locks.withLock('k', nothing, { [limit]: 1000 });
      await sleep(1100);
      expect(await isHeld()).toBe(true);
    });
    const overrun = () =>
      locks.withLock('k', ({ signal }) => aborted(signal), { [limit]: 300 }).catch(nothing);
    expect(await failure(transaction(overrun))).toMatchObject({ code: 'LOCK_LOST' });
    expect(ends).toEqual(['commit', 'rollback']);
  });

  test('the limit of a later call ends that call too', async () => {
    const { locks, transaction } = await start({ watchdogTimeout: 1000 });
    const work = async () => {
      await locks.withLock('k', nothing);
      await locks.withLock('k', ({ signal }) => aborted(signal), { leaseTime: 100 });
    };
    expect(await failure(transaction(work))).toMatchObject({ reason: 'expired' });
  });

  test('rolls back for a loss that only the store knows of, also of a lock around it', async () => {
    const { locks, rival, transaction, ends } = await start();
    const other = await rival();
    const lose = () => other.forceRelease('k');
    for (const run of [
      () => transaction(() => locks.withLock('k', nothing).then(lose)),
      () => locks.withLock('k', () => transaction(lose)),
      () => locks.scope(() => locks.withLock('k', nothing).then(() => transaction(lose))),
    ])
      expect(await failure(run())).toMatchObject({ code: 'LOCK_LOST', reason: 'removed' });
    expect(ends).toEqual(['rollback', 'rollback', 'rollback']);
  });

  test('resolves once it has committed, and tells of a loss by an event and the log', async () => {
    const { locks, transaction, logs } = await start();
    const events: LockEvent[] = [];
    locks.events$.subscribe((event) => events.push(event));
    const work = () => locks.withLock('k', () => 'done');
    expect(await transaction(work, () => locks.forceRelease('k'))).toBe('done');
    expect(errorsIn(logs)).toEqual([expect.stringMatching(/has committed.*"k"/)]);
    await until(() => events.some(({ type }) => type === 'lost'));
  });

  test('starts a call that nobody awaits after the commit', async () => {
    const { locks, transaction, ends } = await start();
    const start2 = (options?) => void locks.withLock('k', () => ends.push('nested'), options);
    await transaction(
      () => locks.withLock('k', () => start2()).then(() => start2({ reentrant: false })),
      () => sleep(20),
    );
    await until(() => ends.length === 3);
    expect(ends).toEqual(['commit', 'nested', 'nested']);
  });

  test('fails the youngest wait of a deadlock, but none that an unawaited call would close', async () => {
    const { locks, transaction } = await start();
    const cross = (awaited: boolean) => {
      const has = [gate(), gate()];
      return ['a', 'b'].map((key, own, keys) =>
        transaction(async () => {
          await locks.withLock(key, () => has[own]!.open());
          await has[1 - own]!.opened;
          await sleep(own * 100);
          const other = locks.withLock(keys[1 - own]!, nothing);
          await (awaited || own === 1 ? other : sleep(3000));
        }),
      );
    };
    const [older, younger] = cross(true);
    expect(await failure(younger!)).toBeInstanceOf(LockDeadlockError);
    await older;
    await Promise.all(cross(false));
    await until(() => locks.engine.idle);
  });

  test('one that nobody awaits takes its turn after the transaction around it', async () => {
    const { locks, transaction, ends } = await start();
    const take = () => locks.withLock('k', () => ends.push('took'));
    await transaction(() => take().then(() => (void transaction(take), sleep(30))));
    await until(() => ends.length === 4);
    expect(ends).toEqual(['took', 'commit', 'took', 'commit']);
  });

  test('does not roll back for the loss of a call that it never waits for', async () => {
    const { locks, transaction } = await start();
    const lost = gate<unknown>();
    const overrun = () => locks.withLock('k', ({ signal }) => aborted(signal), { leaseTime: 300 });
    expect(await transaction(() => (void overrun().catch(lost.open), lost.opened))).toMatchObject({
      reason: 'expired',
    });
  });

  test('detaches past a call that waits for the commit', async () => {
    const { locks, transaction } = await start();
    const detached = gate<string>();
    const detach = (lock) => (
      void locks.withLock('k', (own) => own.detach('1m').then(detached.open)),
      lock.detach('1m')
    );
    await (await locks.resume(await transaction(() => locks.withLock('k', detach)))).release();
    await (await locks.resume(await detached.opened)).release();
  });

  test('fails, and not the unawaited call that has a key which it needs and waits for its commit', async () => {
    const { locks, transaction } = await start();
    const [began, ran] = [gate(), gate()];
    const listen = () =>
      void locks.withLock('b', () => (began.open(), locks.withLock('a', () => ran.open())));
    const work = () =>
      locks
        .withLock('a', listen)
        .then(() => began.opened)
        .then(() => locks.withLock('b', nothing));
    await expect(transaction(work)).rejects.toThrow(LockDeadlockError);
    await ran.opened;
    await until(() => locks.engine.idle);
  });

  test('returns what is no promise as it is, and is the current scope', async () => {
    const { locks } = await start();
    const work = () => (currentScope().assertHeld(), 7);
    expect(runTransaction((callback) => [callback()], work, locks.engine.callbacks)).toEqual([7]);
  });

  test('is not warned about by inTransaction', async () => {
    const { locks, transaction, logs } = await start({ inTransaction: () => true });
    await transaction(async () => {
      await locks.withLock('k', nothing);
      await locks.scope(() => locks.withLock('other', nothing));
      await locks.withLock('read', nothing, { mode: 'read' });
    });
    expect(logs.filter((line) => line.includes('open transaction'))).toEqual([]);
  });
});
