import { jest } from '@jest/globals';
import { LockTestKit } from '../../lib/addons/testing/index.js';
import type { LockSettings } from '../../lib/index.js';
import { StoreError } from '../../lib/store/store-error.js';
import { closeAfterTest } from '../support/apps.js';
import { failure, gate, track } from '../support/async.js';
import { type Request, routedStore, serviceOn } from '../support/routed-store.js';

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

const pass = (time = 0) => jest.advanceTimersByTimeAsync(time);
const outage = { type: 'failed', error: new StoreError('out of reach', 'transient', false) };
const [read, write] = [{ mode: 'read' }, { mode: 'write' }] as const;

/** Two services on one store. Operations that are named in `stalling` wait in `stalled` for the test. */
function start(settings?: LockSettings) {
  const stalling = new Set<Request['name']>();
  const stalled: Request[] = [];
  const sent: string[] = [];
  const store = routedStore((request) => {
    sent.push(request.name);
    if (stalling.has(request.name)) stalled.push(request);
    else request.run();
  });
  // The store tells only its latest service of a reconnect.
  const [b, a] = [serviceOn(store, settings), serviceOn(store, settings)];
  for (const { engine } of [a, b]) closeAfterTest(engine);
  return { a, b, stalling, stalled, sent };
}

describe('a token that is drawn late', () => {
  it('is no loss for the read that is left of the write', async () => {
    const { a, stalling, stalled } = start();
    const cancel = new AbortController();
    const writer = await a.acquire('k', write);
    stalling.add('fence');
    const fenced = track(
      writer.run(() => a.acquire('k', { ...write, fencing: true, signal: cancel.signal })),
    );
    await pass();
    cancel.abort();
    await failure(fenced);
    const reader = await writer.run(() => a.acquire('k', read));
    await writer.release();
    stalled[0]!.run();
    await pass();
    expect(reader.held).toBe(true);
  });
});

describe('the end of a nested call', () => {
  it('is no loss when the lease runs out only while the store is being told', async () => {
    const { a, stalling, stalled } = start();
    const outer = await a.acquire('k', { leaseTime: 500 });
    const inner = await outer.run(() => a.acquire('k', { leaseTime: 500 }));
    const { signal } = inner;
    stalling.add('update');
    const released = track(inner.release());
    await pass(600);
    stalled[0]!.answer(outage);
    await released;
    expect([outer.held, signal.aborted]).toEqual([false, false]);
  });

  it('is a loss for both when it and the last release find the lock gone', async () => {
    const { a, b } = start();
    const outer = await a.acquire('k');
    const inner = await outer.run(() => a.acquire('k'));
    await b.forceRelease('k');
    const errors = await Promise.all([failure(outer.release()), failure(inner.release())]);
    expect(errors).toMatchObject([{ reason: 'removed' }, { reason: 'removed' }]);
  });

  it('lifts its maxHoldTime in time for the next renewal', async () => {
    const { a } = start();
    const outer = await a.acquire('k');
    const inner = await outer.run(() => a.acquire('k', { maxHoldTime: '35s' }));
    await pass(33_000);
    await inner.release();
    await pass(10_000);
    expect(outer.held).toBe(true);
  });

  it('lifts its maxHoldTime from a renewal that is under way', async () => {
    const { a, stalling, stalled } = start();
    const outer = await a.acquire('k');
    const inner = await outer.run(() => a.acquire('k', { maxHoldTime: '35s' }));
    await pass(29_000);
    stalling.add('update');
    await pass(2000);
    stalling.clear();
    await inner.release();
    stalled[0]!.run();
    await pass(10_000);
    expect(outer.held).toBe(true);
  });
});

describe('a waiter that gives up', () => {
  it('is not handed the lock that a call with the same signal gives back', async () => {
    const { a, b, sent } = start();
    const cancel = new AbortController();
    const { signal } = cancel;
    const first = await a.acquire('a');
    await b.acquire('b');
    const calls = [failure(a.acquire(['a', 'b'], { signal })), failure(a.acquire('a', { signal }))];
    await first.release();
    await pass();
    sent.length = 0;
    cancel.abort();
    await Promise.all(calls);
    expect(sent).toEqual(['release']);
  });

  it('is not handed the lock by a listener that heard the signal first', async () => {
    const { a, sent } = start();
    const cancel = new AbortController();
    const first = await a.acquire('k');
    cancel.signal.addEventListener('abort', () => first.release());
    const waiting = failure(a.acquire('k', { signal: cancel.signal }));
    sent.length = 0;
    cancel.abort();
    await waiting;
    expect(sent).toEqual(['release']);
  });

  it('is not handed the lock at shutdown', async () => {
    const { a, b, sent } = start();
    const first = await a.acquire('a');
    await b.acquire('b');
    const calls = [failure(a.acquire(['a', 'b'])), failure(a.acquire('a'))];
    await first.release();
    await pass();
    sent.length = 0;
    await Promise.all([a.engine.close(), ...calls]);
    expect(sent).toEqual(['release']);
  });

  it('leaves the queue of writers after an outage that outlasts its short lease', async () => {
    const { a, b, stalling, stalled } = start();
    await b.acquire('k', read);
    stalling.add('release');
    const writer = failure(a.acquire('k', { ...write, leaseTime: 200, waitTime: 50 }));
    await pass(1000);
    await writer;
    stalling.clear();
    stalled[0]!.answer(outage);
    await pass(500);
    expect((await b.tryAcquire('k', read))?.held).toBe(true);
  });
});

it('asks for a leased hold after a reconnect, until the store answers, and does not renew it', async () => {
  const { a, b, stalling, stalled } = start();
  const [kept, gone] = [
    await a.acquire('kept', { leaseTime: '8s' }),
    await a.acquire('gone', { leaseTime: '8s' }),
  ];
  await b.forceRelease('gone');
  stalling.add('update');
  a.engine.store.holder!.doubt(() => true);
  await pass(10);
  stalling.clear();
  for (const { answer } of stalled) answer(outage);
  await pass(1000);
  expect([kept.held, gone.held]).toEqual([true, false]);
  await pass(7000);
  expect(await b.inspect('kept')).toBeNull();
});

describe('a call while the application drains', () => {
  /** Has the store fail the first list, and answer each attempt late. */
  function troubledKit(shutdownTimeout: number) {
    const { locks } = new LockTestKit({ shutdownTimeout });
    const { store } = locks.engine;
    const acquire = store.acquire.bind(store);
    jest.spyOn(store, 'acquireAll').mockImplementationOnce((_, reply) => void setTimeout(reply, 1, outage));
    jest
      .spyOn(store, 'acquire')
      .mockImplementation((attempt, reply) => void setTimeout(acquire, 15, attempt, reply));
    return locks;
  }

  it.each([10_000, 40])('still retries a list that has failed, with a waitTime of %d', async (waitTime) => {
    const locks = troubledKit(1000);
    const call = track(locks.withLock(['a', 'b'], () => 'in', { waitTime }));
    await jest.advanceTimersByTimeAsync(10);
    locks.engine.drain();
    await jest.advanceTimersByTimeAsync(100);
    expect([call.settled, await call]).toEqual([true, 'in']);
  });

  it('still gets a free key with no shutdownTimeout', async () => {
    const locks = troubledKit(0);
    locks.engine.drain();
    const call = track(locks.withLock('a', () => 'in'));
    await jest.advanceTimersByTimeAsync(100);
    expect(await call).toBe('in');
  });
});

it('renews in memory while fake timers advance synchronously', async () => {
  const lock = await start().a.acquire('k');
  jest.advanceTimersByTime(120_000);
  expect(lock.held).toBe(true);
});

it('leaves no timer once the log of losses has been flushed', async () => {
  const { a } = start();
  for (const key of ['first', 'second']) {
    await a.acquire(key);
    await a.forceRelease(key);
    a.engine.losses.flush();
  }
  await pass(200);
  // The reporter's one look, which finds nothing and plans no other.
  expect(jest.getTimerCount()).toBe(1);
  await pass(1000);
  expect(jest.getTimerCount()).toBe(0);
});

it('releases once when a loss listener releases too', async () => {
  const { a, sent } = start();
  const done = gate();
  const work = (lock) => {
    lock.signal.addEventListener('abort', () => lock.release().then(done.open, done.open));
    jest.spyOn(performance, 'now').mockReturnValue(performance.now() + 600);
  };
  expect(await failure(a.withLock('k', work, { leaseTime: 500 }))).toMatchObject({ reason: 'expired' });
  await done.opened;
  jest.restoreAllMocks();
  expect(sent).toEqual(['acquire', 'release']);
});
