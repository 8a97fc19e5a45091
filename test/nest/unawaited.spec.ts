// A nested call that nobody waits for takes its turn after the code around it.
import { Readable } from 'node:stream';
import { Inject, Injectable } from '@nestjs/common';
import { EventEmitter2, EventEmitterModule, OnEvent } from '@nestjs/event-emitter';
import { firstValueFrom, from } from 'rxjs';
import { currentLock, DistributedLock, LockBusyError, LockService } from '../../lib/index.js';
import { failure, gate, sleep, track, until } from '../support/async.js';
import { useEachStore } from '../support/stores.js';

const warningsIn = (logs: string[]) => logs.filter((line) => line.startsWith('warn'));
const ignore = () => {};

useEachStore((boot) => {
  async function bootWallet(options = {}, settings = {}) {
    @Injectable()
    class Wallet {
      balance = 100;
      owners: string[] = [];

      constructor(
        @Inject(EventEmitter2) readonly events: EventEmitter2,
        @Inject(LockService) readonly locks: LockService,
      ) {}

      get credits() {
        return this.owners.length;
      }

      @DistributedLock('wallet')
      async debit(meanwhile: () => unknown) {
        const { balance } = this;
        await meanwhile();
        this.balance = balance - 10;
      }

      @OnEvent('at once')
      @OnEvent('deferred', { async: true })
      @OnEvent('promised', { async: true, promisify: true })
      @DistributedLock('wallet', options)
      async cashback() {
        const { balance } = this;
        const { holders } = (await this.locks.inspect('wallet'))!;
        this.balance = balance + 1;
        this.owners.push(holders[0]!.owner);
      }

      @OnEvent('later')
      async later() {
        await sleep(1);
        await this.cashback();
      }

      @DistributedLock('mail')
      async notify() {
        await this.cashback();
      }

      @OnEvent('own lock')
      async nest() {
        await this.locks.withLock('own', () => this.locks.withLock('own', () => this.owners.push('')));
      }
    }
    const booted = await boot({ imports: [EventEmitterModule.forRoot()], providers: [Wallet] }, settings);
    return { wallet: booted.app.get(Wallet), ...booted };
  }

  test.each<[string, (wallet) => unknown]>([
    ['void', (wallet) => wallet.cashback()],
    ['catch', (wallet) => wallet.cashback().catch(ignore)],
    ['catch and finally', (wallet) => wallet.cashback().catch(ignore).finally(ignore)],
    ['a timer', (wallet) => setTimeout(() => void wallet.cashback(), 1)],
    ['another lock', (wallet) => wallet.notify()],
    ...['at once', 'deferred', 'promised', 'later'].map(
      (event) => [`emit (${event})`, (wallet) => wallet.events.emit(event)] as never,
    ),
  ])('a call by %s runs after its caller, under the same hold', async (_, start) => {
    const { wallet, locks, logs } = await bootWallet({ waitTime: 0 });
    let owner;
    await wallet.debit(async () => {
      void start(wallet);
      await until(() => locks.engine.calls.size > 0);
      owner = (await locks.inspect('wallet'))!.holders[0]!.owner;
      await sleep(20);
    });
    await until(() => wallet.credits === 1 && locks.engine.idle);
    expect([wallet.balance, wallet.owners, warningsIn(logs)]).toEqual([91, [owner], []]);
  });

  test('it waits for the outermost call, and several run one after the other', async () => {
    const { wallet, locks } = await bootWallet();
    const startTwo = () => void [wallet.cashback(), wallet.cashback()];
    await wallet.debit(() => locks.withLock('wallet', startTwo).then(() => sleep(20)));
    await until(() => wallet.credits === 2);
    expect(wallet.balance).toBe(92);
  });

  test('an awaited call re-enters, however and whenever it is awaited', async () => {
    const { wallet, locks, logs } = await bootWallet();
    const nested = () => wallet.cashback();
    const late = async (call) => (await sleep(20), await call);
    for (const meanwhile of [
      nested,
      () => nested().catch(ignore).finally(ignore),
      () => late(nested()),
      () => late(wallet.notify()),
      () => Promise.all([nested(), nested(), sleep(1)]),
      () => firstValueFrom(from(nested())),
      () => locks.scope(() => nested().then(nested)),
      ...['at once', 'promised', 'later'].map((event) => () => wallet.events.emitAsync(event)),
      () => (wallet.events.emit('own lock'), until(() => wallet.owners.includes(''))),
    ]) {
      const { credits } = wallet;
      await wallet.debit(async () => (await meanwhile(), expect(wallet.credits).toBeGreaterThan(credits)));
    }
    expect(warningsIn(logs)).toEqual([]);
  });

  test('with reentrant false a listener competes, and with true it runs at once', async () => {
    const waiting = (await bootWallet({ reentrant: false })).wallet;
    await waiting.debit(() => (waiting.events.emit('at once'), sleep(20)));
    await until(() => waiting.credits === 1);
    expect(waiting.balance).toBe(91);

    const { wallet, logs } = await bootWallet({ reentrant: 'true' });
    await wallet.debit(() => (wallet.events.emit('at once'), until(() => wallet.credits === 1)));
    expect(warningsIn(logs)).toEqual([]);
  });

  test.each([
    [{ waitTime: 0 }, { waitTime: 60 }],
    [{ waitTime: 60, onBusy: 'skip' }, { waitTime: 0 }],
  ])('a caller that waits unseen is told both remedies after the longer waitTime', async (own, settings) => {
    const { wallet } = await bootWallet(own, { ...settings, outageWaitTime: Infinity });
    const [failed, startedAt] = [gate<Error>(), performance.now()];
    await wallet.debit(() => (void wallet.cashback().catch(failed.open), failed.opened));
    expect(await failed.opened).toBeInstanceOf(LockBusyError);
    expect((await failed.opened).message).toMatch(/await it.*reentrant: true/);
    expect(performance.now() - startedAt).toBeGreaterThanOrEqual(60);
  });

  test('it is cancelled by its signal, and leaves nothing', async () => {
    const { locks } = await boot({});
    const cancel = new AbortController();
    const failed = gate<unknown>();
    await locks.withLock('k', () => {
      void locks.withLock('k', ignore, { signal: cancel.signal }).catch(failed.open);
      cancel.abort('stop');
    });
    expect([await failed.opened, await locks.inspect('k')]).toEqual(['stop', null]);
  });

  test('after a loss, or in a mode that cannot re-enter, it competes once its caller has ended', async () => {
    const { locks } = await boot({});
    for (const [outer, meanwhile] of [
      [{}, () => locks.forceRelease('k')],
      [{ mode: 'read' }, ignore],
    ] as const) {
      const steps: string[] = [];
      const work = async () => {
        void locks.withLock('k', () => steps.push('nested'), { mode: 'write' });
        await meanwhile();
        await sleep(20);
        steps.push('caller');
      };
      await locks.withLock('k', work, outer).catch(ignore);
      await until(() => steps.length === 2 && locks.engine.idle);
      expect(steps).toEqual(['caller', 'nested']);
    }
  });

  test('a list keeps the keys of its caller, and takes no other before its turn', async () => {
    const { locks } = await boot({});
    const owners = gate<string[]>();
    const ownerOf = async (key) => (await locks.inspect(key))!.holders[0]!.owner;
    const outer = await locks.withLock(['b', 'c'], async ({ owner }) => {
      void locks.withLock(['a', 'b', 'c'], async () => owners.open([await ownerOf('b'), await ownerOf('c')]));
      await locks.withLock('a', ignore, { waitTime: 0 });
      return owner;
    });
    expect(await owners.opened).toEqual([outer, outer]);
    await until(() => locks.engine.idle);
  });

  test.each([{}, { maxHoldTime: 2000 }])(
    'its maxHoldTime counts from its own start, after %j',
    async (outer) => {
      const { locks } = await boot({});
      const [ended, work] = [gate<unknown>(), () => sleep(1100).then(() => ended.open(currentLock().held))];
      await locks.withLock(
        'k',
        () => (void locks.withLock('k', work, { maxHoldTime: 2000 }), sleep(1100)),
        outer,
      );
      expect(await ended.opened).toBe(true);
      await until(() => locks.engine.idle);
    },
  );

  test('it keeps no key from code that still has another of its keys', async () => {
    const { locks } = await boot({});
    await locks.withLock('a', async () => {
      await locks.withLock('b', () => void locks.withLock(['a', 'b'], ignore));
      await locks.withLock('b', ignore, { waitTime: '5s' });
    });
    await until(() => locks.engine.idle);
  });

  test('a stream of a call that is awaited after its end re-enters', async () => {
    const { locks } = await boot({});
    async function* rows() {
      yield await locks.withLock('a', () => 'row');
    }
    const read = await locks.withLock('a', async () => {
      const opening = locks.withLock('b', rows);
      await until(() => locks.inspect('b'));
      await sleep(20);
      return Readable.from(await opening).toArray();
    });
    expect(read).toEqual(['row']);
  });

  test('a read runs beside the read that started it', async () => {
    const { locks } = await boot({});
    const [ran, read] = [gate(), { mode: 'read' } as const];
    const work = () => (void locks.withLock('k', () => ran.open(), read), ran.opened.then(() => 'both'));
    expect(await locks.withLock('k', work, read)).toBe('both');
  });

  test('a call in an async function that nobody awaits cannot be seen, and is warned about once', async () => {
    const { wallet, logs } = await bootWallet();
    for (let round = 0; round < 2; round++) {
      const [began, finish] = [gate(), gate()];
      const detach = async () => await wallet.debit(() => (began.open(), finish.opened));
      let detached;
      await wallet.debit(() => ((detached = detach()), began.opened));
      finish.open();
      await detached;
    }
    expect(warningsIn(logs)).toEqual([expect.stringMatching(/by Wallet\.debit.*reentrant: false/)]);
  });

  test('a call that outlives a caller which has failed is not warned about, nor is a stream', async () => {
    const { wallet, locks, logs } = await bootWallet();
    const [began, finish] = [gate(), gate()];
    let slow;
    const failing = () => began.opened.then(() => Promise.reject(new Error('declined')));
    const start = () => (slow = track(locks.withLock('wallet', () => (began.open(), finish.opened))));
    await failure(wallet.debit(() => Promise.all([start(), failing()])));
    finish.open();
    await slow;

    async function* rows() {
      yield* ['a', 'b'];
    }
    const holding = (work) => locks.withLock('rows', work, { holdStream: true });
    for (const make of [rows, () => Readable.from(rows())])
      expect(await Readable.from(await holding(() => holding(make))).toArray()).toEqual(['a', 'b']);
    await until(() => locks.engine.idle);
    expect(warningsIn(logs)).toEqual([]);
  });
});
