import { LockUsageError } from '../../lib/index.js';
import { failure, gate, sleep, track, uniqueKey, until } from '../support/async.js';
import type { StartPair } from './backends.js';

const [read, write] = [{ mode: 'read' }, { mode: 'write' }] as const;

export function describeReadWriteLock(start: StartPair) {
  it('is shared by readers, and free only when the last has left', async () => {
    const pair = await start();
    const key = uniqueKey();
    const readers = await Promise.all(
      Array.from({ length: 30 }, (_, i) => pair[i % 2]!.tryAcquire(key, read)),
    );
    expect((await pair[0].inspect(key))!.holders).toHaveLength(30);
    await Promise.all(readers.slice(1).map((lock) => lock!.release()));
    expect(await pair[0].tryAcquire(key, write)).toBeNull();
    await readers[0]!.release();
    expect(await pair[0].inspect(key)).toBeNull();
  });

  it('lets all waiting readers in together on a write release, before the next writer', async () => {
    const [a, b] = await start();
    const key = uniqueKey();
    const writer = await a.acquire(key, write);
    const nextWriter = track(a.acquire(key, write));
    const waiting = Promise.all([a, b, a, b, b].map((locks) => locks.acquire(key, read)));
    await Promise.all([a.inspect(key), b.inspect(key)]);
    await writer.release();
    const readers = await waiting;
    expect(nextWriter.settled).toBe(false);
    await Promise.all(readers.map((lock) => lock.release()));
    expect((await nextWriter).held).toBe(true);
  });

  it('holds new readers back behind a waiting writer, but not a reader that re-enters', async () => {
    const [a, b] = await start();
    const key = uniqueKey();
    const reader = await a.acquire(key, read);
    const writer = b.acquire(key, write);
    await b.inspect(key);
    expect(await a.tryAcquire(key, read)).toBeNull();
    expect(await reader.run(() => a.withLock(key, () => 'in', { ...read, waitTime: 0 }))).toBe('in');
    await reader.release();
    expect((await writer).held).toBe(true);
  });

  it('lets readers in again when the waiting writer gives up', async () => {
    const [a, b] = await start();
    const key = uniqueKey();
    await a.acquire(key, read);
    await failure(b.acquire(key, { ...write, waitTime: 50 }));
    expect(await a.tryAcquire(key, { ...read, waitTime: '4s' })).not.toBeNull();
  });

  it('does not let a stream of overlapping readers starve a writer', async () => {
    const [a, b] = await start();
    const key = uniqueKey();
    let written = false;
    const readers = [7, 11, 13, 17].map(async (time) => {
      while (!written) await a.withLock(key, () => sleep(time), read);
    });
    await sleep(30);
    await b.withLock(key, () => {}, write).finally(() => (written = true));
    await expect(Promise.all(readers)).resolves.toHaveLength(4);
  });

  it.each(['write', 'exclusive', 'fair'] as const)(
    'refuses an upgrade from read to %s at once',
    async (mode) => {
      const [a] = await start();
      const key = uniqueKey();
      const upgrade = () => failure(a.acquire(key, { mode, waitTime: Infinity }));
      expect(await a.withLock(key, upgrade, read)).toBeInstanceOf(LockUsageError);
    },
  );

  it('keeps a read taken inside a write as a read, which wakes readers and outlasts the write lease', async () => {
    const [a, b] = await start({ watchdogTimeout: 1200 });
    const key = uniqueKey();
    const waiter = gate<Promise<unknown>>();
    const takeRead = () => {
      waiter.open(b.withLock(key, () => 'in', read));
      return a.acquire(key, read);
    };
    const kept = await a.withLock(key, takeRead, write);
    expect(await waiter.opened).toBe('in');
    expect(await b.tryAcquire(key, { ...write, waitTime: 1500 })).toBeNull();
    expect(await b.inspect(key)).toMatchObject({ mode: 'read', holders: [{ owner: kept.owner, count: 1 }] });
    expect(await failure(kept.run(() => a.acquire(key, write)))).toBeInstanceOf(LockUsageError);
    await kept.release();
    expect(await b.inspect(key)).toBeNull();
  });

  it('gives each reader a lease of its own', async () => {
    const [a, b] = await start({ watchdogTimeout: 1200 });
    const key = uniqueKey();
    const [long, renewed] = [await a.acquire(key, { ...read, leaseTime: '10m' }), await b.acquire(key, read)];
    await a.acquire(key, { ...read, leaseTime: 600 });
    await until(async () => (await a.inspect(key))!.holders.length === 2);
    expect((await a.inspect(key))!.ttl).toBeGreaterThan(500_000);
    await long.release();
    expect((await a.inspect(key))!.ttl).toBeLessThanOrEqual(1200);
    await renewed.release();
    expect(await a.tryAcquire(key, write)).not.toBeNull();
  });

  it.each([
    ['read', 'write'],
    ['write', 'read'],
  ] as const)('keeps a %s and a %s apart that are nested in a read inside a write', async (first, second) => {
    const [a] = await start();
    const key = uniqueKey();
    const writer = await a.acquire(key, { mode: 'write' });
    const reader = await writer.run(() => a.acquire(key, { mode: 'read' }));
    const sibling = await reader.run(() => a.acquire(key, { mode: first }));
    const nest = () => reader.run(() => a.tryAcquire(key, { mode: second }));
    expect((await nest())?.held).toBeUndefined();
    await sibling.release();
    expect((await nest())?.held).toBe(true);
  });

  it('becomes a read when the nested write that it waited for is cancelled', async () => {
    const [a, b] = await start();
    const [key, cancel] = [uniqueKey(), new AbortController()];
    const writer = await a.acquire(key, { mode: 'write' });
    await writer.run(() => a.acquire(key, { mode: 'read' }));
    const queued = track(writer.run(() => a.acquire(key, { mode: 'write', signal: cancel.signal })));
    await writer.release();
    expect(await b.inspect(key)).toMatchObject({ mode: 'write' });
    cancel.abort();
    await expect(queued).rejects.toMatchObject({ name: 'AbortError' });
    expect((await b.tryAcquire(key, { mode: 'read', waitTime: '2s' }))?.held).toBe(true);
  });
}
