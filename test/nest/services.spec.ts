import { Injectable } from '@nestjs/common';
import { EventEmitter2, EventEmitterModule, OnEvent } from '@nestjs/event-emitter';
import { currentLock, DistributedLock, LockBusyError } from '../../lib/index.js';
import { aborted, failure, gate, sleep, until } from '../support/async.js';
import { useRedisApps } from '../support/nest.js';

const world = useRedisApps();

/** Boots a replica, and gives its locked method, which runs the work that it is passed. */
async function lockedMethod(options?) {
  @Injectable()
  class Service {
    @DistributedLock('k', options)
    async run(work: () => any) {
      return work();
    }
  }
  const service = (await world.boot({ providers: [Service] })).app.get(Service);
  return (work: () => any = () => 'ran') => service.run(work);
}

@Injectable()
class Wallets {
  balance = 0;

  @DistributedLock('wallet:#{0}')
  async credit(_id: number) {
    await this.add(2);
  }

  @DistributedLock((id) => `wallet:${id}`)
  async debit(_id: number) {
    await this.add(-1);
  }

  @DistributedLock('wallet:#{0}')
  async outer(id: number) {
    return [await world.depth(`wallet:${id}`), await this.inner(id), await world.depth(`wallet:${id}`)];
  }

  @DistributedLock('wallet:#{0}', { waitTime: 0 })
  async inner(id: number) {
    return world.depth(`wallet:${id}`);
  }

  @DistributedLock('outer')
  @DistributedLock('inner:#{0}')
  async stacked(_id: number) {
    return [await world.held(), currentLock().key, currentLock('outer').key];
  }

  private async add(amount: number) {
    const before = this.balance;
    await sleep(1);
    this.balance = before + amount;
  }
}

const bootWallets = async () => (await world.boot({ providers: [Wallets] })).app.get(Wallets);

test('the same text is the same lock, in whichever method, and each call is its own owner', async () => {
  const wallets = await bootWallets();
  await Promise.all(Array.from({ length: 20 }, () => [wallets.credit(1), wallets.debit(1)]).flat());
  expect(wallets.balance).toBe(20);
});

test('a nested call re-enters', async () => {
  expect(await (await bootWallets()).outer(1)).toEqual([1, 2, 1]);
  expect(await world.held()).toEqual([]);
});

test('stacked decorators take their locks from the top down', async () => {
  expect(await (await bootWallets()).stacked(1)).toEqual([['inner:1', 'outer'], 'inner:1', 'outer']);
});

test("the method's own error passes through, wins over a loss, and frees the lock", async () => {
  const run = await lockedMethod();
  const own = new Error('declined');
  expect(await failure(run(() => Promise.reject(own)))).toBe(own);
  expect(await world.held()).toEqual([]);
  expect(await failure(run(() => world.redis.admin.del('lock:k').then(() => Promise.reject(own))))).toBe(own);
});

test('a lost lock is a LockLostError that carries the result', async () => {
  const run = await lockedMethod();
  const error = await failure(run(() => world.redis.admin.del('lock:k').then(() => 'receipt')));
  expect(error).toMatchObject({ code: 'LOCK_LOST', reason: 'removed', result: 'receipt' });
});

test.each([
  [{ mode: 'exclusive' }, 1],
  [{ mode: 'fair' }, 1],
  [{ mode: 'write' }, 1],
  [{ mode: 'semaphore', permits: '2' }, 2],
  [{ mode: 'read' }, 4],
])('%j lets %i of four calls on two replicas in at once', async (options, room) => {
  const replicas = [await lockedMethod(options), await lockedMethod(options)];
  const finish = gate();
  let entered = 0;
  const calls = [...replicas, ...replicas].map((run) => run(() => (entered++, finish.opened)));
  await until(() => entered >= room);
  await sleep(50);
  expect(entered).toBe(room);
  finish.open();
  await Promise.all(calls);
  expect(entered).toBe(4);
});

test("a busy lock throws, or with onBusy: 'skip' resolves to undefined without waiting", async () => {
  await (await world.rival()).acquire('k');
  await expect((await lockedMethod({ waitTime: 20 }))()).rejects.toThrow(LockBusyError);
  expect(await (await lockedMethod({ onBusy: 'skip' }))()).toBeUndefined();
});

test("onBusy: 'skip' does not swallow the LockBusyError of a nested call", async () => {
  await (await world.rival()).acquire('other');
  const { locks } = await world.boot({});
  const run = await lockedMethod({ onBusy: 'skip' });
  await expect(run(() => locks.acquire('other', { waitTime: 0 }))).rejects.toThrow(LockBusyError);
});

test.each([
  [{ leaseTime: 400 }, 'expired'],
  [{ maxHoldTime: 400 }, 'max-hold-time'],
])('%j aborts the signal of work that hangs', async (options, reason) => {
  const run = await lockedMethod(options);
  expect(await failure(run(() => aborted(currentLock().signal)))).toMatchObject({ reason });
});

test('fencing gives each call a higher token', async () => {
  const run = await lockedMethod({ fencing: true });
  const token = () => run(() => currentLock().fencingToken);
  const first = await token();
  expect(await token()).toBeGreaterThan(first);
});

test('reentrant: false competes with its own caller', async () => {
  const run = await lockedMethod({ reentrant: false, waitTime: 0 });
  await expect(run(() => run())).rejects.toThrow(LockBusyError);
});

test('the signal option cancels the wait', async () => {
  await (await world.rival()).acquire('k');
  const cancel = new AbortController();
  const call = failure((await lockedMethod({ signal: cancel.signal }))());
  cancel.abort('enough');
  expect(await call).toBe('enough');
});

test('event handlers are locked, with the decorators in either order', async () => {
  @Injectable()
  class Listener {
    @OnEvent('paid')
    @DistributedLock('above:#{0.id}')
    async above(_event) {
      return currentLock().key;
    }

    @DistributedLock('below:#{0.id}')
    @OnEvent('paid')
    async below(_event) {
      return currentLock().key;
    }
  }
  const { app } = await world.boot({ imports: [EventEmitterModule.forRoot()], providers: [Listener] });
  expect(await app.get(EventEmitter2).emitAsync('paid', { id: 3 })).toEqual(['above:3', 'below:3']);
});
