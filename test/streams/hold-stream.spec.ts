import { once } from 'node:events';
import { createReadStream, ReadStream } from 'node:fs';
import { createServer, get } from 'node:http';
import type { AddressInfo } from 'node:net';
import { PassThrough, Readable, Writable } from 'node:stream';
import { fileURLToPath } from 'node:url';
import { inspect } from 'node:util';
import { StreamableFile } from '@nestjs/common';
import { of } from 'rxjs';
import { currentLock, LockBusyError, LockLostError, LockUsageError } from '../../lib/index.js';
import { LockTestKit } from '../../lib/addons/testing/index.js';
import { MODES } from '../contract/backends.js';
import { closeAfterTest } from '../support/apps.js';
import { aborted, failure, gate, sleep, track, until } from '../support/async.js';
import { useRedisApps } from '../support/nest.js';

const world = useRedisApps();
const holdStream = true;
const untilFree = () => until(async () => (await world.held()).length === 0);
const warningsIn = (logs: string[]) => logs.filter((line) => line.includes('used after the release'));

function webStreamOf(source: AsyncIterator<unknown>) {
  const pull = async (controller) => {
    const { done, value } = await source.next();
    return done ? controller.close() : controller.enqueue(value);
  };
  return new ReadableStream(
    { pull, cancel: async () => void (await source.return!()) },
    { highWaterMark: 0 },
  );
}

const KINDS: { kind: string; make(source: AsyncGenerator<string>): any }[] = [
  { kind: 'an async generator', make: (source) => source },
  { kind: 'an async iterable', make: (source) => ({ [Symbol.asyncIterator]: () => source }) },
  { kind: 'a Node stream', make: (source) => Readable.from(source, { highWaterMark: 0 }) },
  {
    kind: 'a StreamableFile',
    make: (source) => new StreamableFile(Readable.from(source, { highWaterMark: 0 })),
  },
  { kind: 'a web stream', make: webStreamOf },
];

const stepsOf = (result): AsyncIterator<string> => (result.getStream?.() ?? result)[Symbol.asyncIterator]();

async function readAll(result) {
  const chunks: string[] = [];
  for await (const chunk of result.getStream?.() ?? result) chunks.push(chunk);
  return chunks;
}

async function* letters() {
  yield* ['a', 'b'];
}

describe.each(KINDS)('$kind', ({ make }) => {
  async function hold(source: () => AsyncGenerator<string>) {
    const booted = await world.boot({});
    return { ...booted, result: await booted.locks.withLock('k', () => make(source()), { holdStream }) };
  }

  it('is held to its end, and its source is inside the lock', async () => {
    const { locks, result, logs } = await hold(async function* () {
      for (let i = 0; i < 2; i++)
        yield `${currentLock().key} ${await locks.withLock('k', () => world.depth('k'), { waitTime: 0 })}`;
    });
    expect(await world.held()).toEqual(['k']);
    expect(await readAll(result)).toEqual(['k 2', 'k 2']);
    await untilFree();
    expect(warningsIn(logs)).toEqual([]);
  });

  it('does not let its reader re-enter', async () => {
    const { locks, result } = await hold(letters);
    const steps = stepsOf(result);
    await steps.next();
    expect(await locks.tryAcquire('k')).toBeNull();
    await steps.return!();
  });

  it('is released when it fails', async () => {
    const { result } = await hold(async function* () {
      yield 'a';
      throw new Error('broken');
    });
    await expect(readAll(result)).rejects.toThrow('broken');
    await untilFree();
  });

  it('is released when the reader leaves, but only after its source has cleaned up', async () => {
    const [cleaning, cleaned] = [gate<AbortSignal>(), gate()];
    const { result } = await hold(async function* () {
      const { signal } = currentLock();
      try {
        for (;;) yield 'a';
      } finally {
        cleaning.open(signal);
        await cleaned.opened;
      }
    });
    const steps = stepsOf(result);
    await steps.next();
    const leaving = steps.return!();
    expect((await aborted(await cleaning.opened)).reason).toBe('released');
    await sleep(30);
    expect(await world.held()).toEqual(['k']);
    cleaned.open();
    await leaving;
    await untilFree();
  });

  it('ends with a loss, even while its source is stuck', async () => {
    const stuck = gate();
    const { locks, result } = await hold(async function* () {
      yield 'a';
      stuck.open();
      await gate().opened;
    });
    const reading = failure(readAll(result));
    await stuck.opened;
    await locks.forceRelease('k');
    expect(await reading).toBeInstanceOf(LockLostError);
  });

  it('tells a later reader of a loss', async () => {
    const { locks, result } = await hold(letters);
    await locks.forceRelease('k');
    await sleep(10);
    await expect(readAll(result)).rejects.toThrow(LockLostError);
  });

  it('does not end well if the key was removed unnoticed', async () => {
    const { result } = await hold(async function* () {
      yield 'a';
      await world.redis.admin.del('lock:k');
    });
    expect(await failure(readAll(result))).toMatchObject({ code: 'LOCK_LOST', reason: 'removed' });
  });

  it('is neither held nor warned about with holdStream false', async () => {
    const { locks, logs } = await world.boot({});
    await locks.withLock('k', () => make(letters()), { holdStream: false });
    expect([warningsIn(logs), await world.held()]).toEqual([[], []]);
  });

  it('outlasts a scope, and is outlasted by one', async () => {
    const { locks } = await world.boot({});
    const open = () => locks.withLock('k', () => make(letters()), { holdStream });
    const result = await locks.scope(open);
    expect(await world.held()).toEqual(['k']);
    expect(await readAll(result)).toEqual(['a', 'b']);
    await untilFree();

    await locks.scope(async () => {
      await readAll(await open());
      await locks.withLock('k', () => {});
      expect(await world.held()).toEqual(['k']);
    });
    await untilFree();
  });

  it('works in the test kit', async () => {
    const kit = closeAfterTest(new LockTestKit());
    const open = () => kit.locks.withLock('k', () => make(letters()), { holdStream });
    expect(await readAll(await open())).toEqual(['a', 'b']);
    const result = await open();
    kit.lose('k');
    await expect(readAll(result)).rejects.toThrow(LockLostError);
  });
});

it.each(MODES)('holds a list of keys in mode $mode, past its first lease', async ({ hold, rival }) => {
  const { locks } = await world.boot({}, { watchdogTimeout: 1000 });
  const result = await locks.withLock(['a', 'b'], () => Readable.from(letters()), { ...hold, holdStream });
  await sleep(1200);
  await expect(locks.acquire('b', { ...rival, waitTime: 0 })).rejects.toThrow(LockBusyError);
  expect(await readAll(result)).toEqual(['a', 'b']);
  await until(async () => !(await locks.inspect('a')) && !(await locks.inspect('b')));
});

describe('a Node stream', () => {
  it('stays the same object', async () => {
    const { locks } = await world.boot({});
    const file = await locks.withLock('k', () => createReadStream(fileURLToPath(import.meta.url), 'utf8'), {
      holdStream,
    });
    expect(file).toBeInstanceOf(ReadStream);
    expect((await readAll(file)).join('')).toContain('stays the same object');
    await untilFree();
  });

  it('calls its listeners outside the lock', async () => {
    const { locks } = await world.boot({});
    const stream = await locks.withLock('k', () => Readable.from(letters()), { holdStream });
    const errors: Promise<unknown>[] = [];
    stream.on('data', () => errors.push(failure((async () => currentLock())())));
    await once(stream, 'end');
    expect(await Promise.all(errors)).toEqual([expect.any(LockUsageError), expect.any(LockUsageError)]);
  });

  it.each([true, false])('is released when destroyed unread, with emitClose %s', async (emitClose) => {
    const { locks } = await world.boot({});
    (await locks.withLock('k', () => new PassThrough({ emitClose }), { holdStream })).destroy();
    await untilFree();
  });

  it('is held until it has finished, if it is written to', async () => {
    const { locks } = await world.boot({});
    const sink = await locks.withLock('k', () => new Writable({ write: (_, __, done) => done() }), {
      holdStream,
    });
    sink.write('a');
    expect(await world.held()).toEqual(['k']);
    sink.end();
    await untilFree();
  });

  it('shares the fate of a response that it is merely piped to, as by older versions of Nest', async () => {
    const { locks } = await world.boot({});
    const server = createServer(async (_, response) => {
      const stream = await locks.withLock('k', () => new PassThrough(), { holdStream });
      stream.on('error', () => response.end()).pipe(response);
      stream.write('first');
    }).listen(0, '127.0.0.1');
    closeAfterTest({ close: async () => void server.close().closeAllConnections() });
    await once(server, 'listening');
    const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    const download = async () => (await once(get(url, { agent: false }), 'response'))[0];
    (await download()).destroy();
    await untilFree();
    const reading = track(readAll(await download()));
    await locks.forceRelease('k');
    await expect(reading).rejects.toThrow(/aborted/);
  });

  it('ends at the end of a pipeline, at maxHoldTime and at shutdown', async () => {
    const { locks, app } = await world.boot({});
    const piped = () => Readable.from(letters()).pipe(new PassThrough({ objectMode: true }));
    expect(await readAll(await locks.withLock('k', piped, { holdStream }))).toEqual(['a', 'b']);
    const limited = await locks.withLock('k', () => new PassThrough(), { holdStream, maxHoldTime: 1000 });
    expect((await failure(readAll(limited))).reason).toBe('max-hold-time');
    const reading = track(
      failure(readAll(await locks.withLock('k', () => new PassThrough(), { holdStream }))),
    );
    await app.close();
    expect((await reading).reason).toBe('shutdown');
  });
});

describe('a generator function', () => {
  it('is refused with holdStream false, and if it is synchronous', async () => {
    const { locks } = await world.boot({});
    await expect(locks.withLock('k', letters, { holdStream: false })).rejects.toThrow(
      /is a generator.*holdStream: false/,
    );
    await expect(locks.withLock('k', function* () {}, { holdStream })).rejects.toThrow(/Make it async/);
  });

  it('is accepted with it, prints small, and is released if it is never started', async () => {
    const { locks } = await world.boot({});
    const steps = await locks.withLock('k', letters, { holdStream: 'true' as never });
    expect(inspect(steps, { depth: 10 })).toBe("{ key: 'k' }");
    await steps.return();
    expect(await world.held()).toEqual([]);
    expect(await steps.next()).toEqual({ done: true, value: undefined });
  });
});

it('releases at once for any other result, and for a stream that it cannot read', async () => {
  const { locks } = await world.boot({});
  expect(await locks.withLock('k', () => [1], { holdStream })).toEqual([1]);
  const taken = webStreamOf(letters());
  taken.getReader();
  await expect(locks.withLock('k', () => taken, { holdStream })).rejects.toThrow(/locked/);
  expect(await world.held()).toEqual([]);
  await expect(locks.acquire('k', { holdStream } as never)).rejects.toThrow(/no option "holdStream"/);
});

it('warns once for each name of an iterable that it does not hold by default', async () => {
  const { locks, logs } = await world.boot({});
  for (const name of ['one', 'one', 'two'])
    await locks.withLock('k', () => ({ [Symbol.asyncIterator]: letters }), { name });
  expect(warningsIn(logs)).toEqual([
    expect.stringMatching(/"one".*holdStream: true/),
    expect.stringContaining('"two"'),
  ]);
  expect(await world.held()).toEqual([]);
});

it('warns of results that cannot be held, and of none that does no more work', async () => {
  const { locks, logs } = await world.boot({});
  const strict = new Proxy({}, { get: (_, name) => (name === 'then' ? undefined : JSON.parse('no')) });
  for (const result of [new StreamableFile(Buffer.from('a')), new Map(), strict, null])
    await locks.withLock('k', () => result);
  await locks.withLock('k', async () => readAll(await locks.withLock('k', () => letters())));
  expect(warningsIn(logs)).toEqual([]);

  const results = [of(1), (function* () {})(), new WritableStream(), new TransformStream()];
  for (const [index, result] of results.entries())
    await locks.withLock('k', () => result, { holdStream, name: `${index}` });
  expect(warningsIn(logs)).toHaveLength(results.length);
});

it.each([
  ['has no return', {}],
  ['returns at once', { return: async () => ({ done: true, value: undefined }) }],
])(
  'keeps the lock for a step that is under way when the reader leaves an iterator that %s',
  async (_, rest) => {
    const { locks } = closeAfterTest(new LockTestKit());
    const page = gate<IteratorResult<string>>();
    const pages = { [Symbol.asyncIterator]: () => ({ next: () => page.opened, ...rest }) };
    const steps = stepsOf(await locks.withLock('k', () => pages, { holdStream }));
    void steps.next();
    const left = steps.return!();
    await expect(locks.acquire('k', { waitTime: 50 })).rejects.toThrow(LockBusyError);
    page.open({ done: false, value: 'a' });
    await left;
    expect(await locks.inspect('k')).toBeNull();
  },
);
