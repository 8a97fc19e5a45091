import { Controller, Get, Injectable } from '@nestjs/common';
import { context, metrics, SpanStatusCode, trace } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import {
  AggregationTemporality,
  InMemoryMetricExporter,
  MeterProvider,
  PeriodicExportingMetricReader,
} from '@opentelemetry/sdk-metrics';
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-base';
import { DistributedLock } from '../../lib/index.js';
import { DistributedLockTelemetryModule } from '../../lib/addons/telemetry/index.js';
import { freePort } from '../../tooling/redis/index.js';
import { failure, gate, sleep, until } from '../support/async.js';
import { useRedisApps } from '../support/nest.js';

const world = useRedisApps();
let spans: InMemorySpanExporter, measurements: InMemoryMetricExporter, meters: MeterProvider;

beforeEach(() => {
  spans = new InMemorySpanExporter();
  measurements = new InMemoryMetricExporter(AggregationTemporality.CUMULATIVE);
  meters = new MeterProvider({ readers: [new PeriodicExportingMetricReader({ exporter: measurements })] });
  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  trace.setGlobalTracerProvider(
    new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(spans)] }),
  );
  metrics.setGlobalMeterProvider(meters);
});

afterEach(async () => {
  await meters.shutdown();
  for (const api of [context, trace, metrics]) api.disable();
});

async function pointsOf(name: string): Promise<any[]> {
  await meters.forceFlush();
  const all = measurements.getMetrics().at(-1)!.scopeMetrics[0]!.metrics;
  return all.find(({ descriptor }) => descriptor.name === name)?.dataPoints ?? [];
}
const totalOf = async (name: string) => (await pointsOf(name)).reduce((sum, { value }) => sum + value, 0);
const spanNamed = (name: string) => spans.getFinishedSpans().find((span) => span.name === name)!;
const parentOf = (name: string) => spanNamed(name).parentSpanContext?.spanId;
const idOf = (name: string) => spanNamed(name).spanContext().spanId;
const inSpan = (name: string, work = async (): Promise<unknown> => 0) =>
  trace.getTracer('app').startActiveSpan(name, (span) => work().finally(() => span.end()));

@Injectable()
class Wallets {
  @DistributedLock('wallet:#{0}')
  async debit(_id: string, work: () => unknown = () => {}) {
    await work();
  }

  @DistributedLock((id) => `wallet:${id}`, { onBusy: 'skip' })
  async audit(_id: string) {}

  @DistributedLock('wallet:#{0}', { name: 'statement', mode: 'read' })
  async read(_id: string) {}
}

async function boot(options?) {
  const { app, locks } = await world.boot(
    { imports: [DistributedLockTelemetryModule], providers: [Wallets] },
    options,
  );
  return { wallets: app.get(Wallets), locks };
}

test("wait and hold are spans under the caller's, and the work's spans go under the hold", async () => {
  const { wallets } = await boot();
  await inSpan('request', () => wallets.debit('a', () => sleep(1).then(() => inSpan('query'))));
  expect(parentOf('lock.wait wallet:#{0}')).toBe(idOf('request'));
  expect(parentOf('lock.hold wallet:#{0}')).toBe(idOf('request'));
  expect(parentOf('query')).toBe(idOf('lock.hold wallet:#{0}'));
});

test('a waiter that is handed the lock stays in its own trace', async () => {
  const { wallets } = await boot();
  await Promise.all(
    ['1', '2'].map((n) => inSpan(`request ${n}`, () => wallets.debit('a', () => inSpan(`query ${n}`)))),
  );
  const traceOf = (name) => spanNamed(name).spanContext().traceId;
  expect([traceOf('query 1'), traceOf('query 2')]).toEqual([traceOf('request 1'), traceOf('request 2')]);
});

test('a deadlock is counted and marked on the wait, which goes on until it ends', async () => {
  const { wallets } = await boot({ onDeadlock: 'throw' });
  const transfer = (from, to) => wallets.debit(from, () => sleep(100).then(() => wallets.debit(to)));
  await Promise.allSettled([transfer('a', 'b'), transfer('b', 'a')]);
  expect([await totalOf('lock.deadlocks'), await totalOf('lock.waiters')]).toEqual([1, 0]);
  expect(spans.getFinishedSpans().filter(({ events }) => events.length > 0)).toMatchObject([
    {
      events: [{ name: 'lock.deadlock', attributes: { 'lock.deadlock.waits': 2 } }],
      attributes: { 'lock.outcome': 'failed', 'error.type': 'LOCK_DEADLOCK' },
      status: { message: 'LOCK_DEADLOCK' },
    },
  ]);
});

test('a locked route has one wait and one hold', async () => {
  @Controller()
  class Orders {
    @Get(':id')
    @DistributedLock('order:#{params.id}')
    async get() {
      await inSpan('query');
    }
  }
  const { get } = await world.serve('express', {
    imports: [DistributedLockTelemetryModule],
    controllers: [Orders],
  });
  await get('/7');
  expect(spans.getFinishedSpans()).toHaveLength(3);
  expect(parentOf('query')).toBe(idOf('lock.hold order:#{params.id}'));
});

test('holders and waiters are counted up and down, and times are in seconds', async () => {
  const { wallets } = await boot();
  const finish = gate();
  const calls = [1, 2, 3].map(() => wallets.debit('a', () => finish.opened));
  await until(() => totalOf('lock.held'));
  expect([await totalOf('lock.held'), await totalOf('lock.waiters')]).toEqual([1, 2]);
  await sleep(60);
  finish.open();
  await Promise.all(calls);
  expect([await totalOf('lock.held'), await totalOf('lock.waiters')]).toEqual([0, 0]);
  for (const name of ['lock.wait.duration', 'lock.hold.duration']) {
    const [{ value, attributes }] = await pointsOf(name);
    expect(attributes).toMatchObject({ 'lock.name': 'wallet:#{0}', 'lock.mode': 'exclusive' });
    expect(value.count).toBe(3);
    expect(value.max).toBeGreaterThan(0.05);
    expect(value.max).toBeLessThan(50);
  }
});

test('a loss counts once, when it happens, and marks the span', async () => {
  const { wallets, locks } = await boot();
  const work = async () => {
    await locks.forceRelease('wallet:a');
    expect(await totalOf('lock.losses')).toBe(1);
  };
  expect(await failure(wallets.debit('a', work))).toMatchObject({ code: 'LOCK_LOST' });
  expect(await pointsOf('lock.losses')).toMatchObject([
    { value: 1, attributes: { 'lock.loss.reason': 'removed' } },
  ]);
  expect(await totalOf('lock.held')).toBe(0);
  expect(spanNamed('lock.hold wallet:#{0}')).toMatchObject({
    status: { code: SpanStatusCode.ERROR },
    attributes: { 'error.type': 'LOCK_LOST' },
  });
});

test('labels are templates, methods or given names, and no raw key appears on any path', async () => {
  const { wallets, locks } = await boot({ waitTime: 0 });
  await wallets.read('alice');
  await locks.withLock('wallet:alice', () => {}, { name: 'import' });
  await failure(locks.withLock('wallet:alice', () => locks.forceRelease('wallet:alice')));
  await failure(
    locks.acquire('wallet:alice', { signal: AbortSignal.abort(new Error('alice left')), name: 'cancelled' }),
  );
  await (await world.rival()).acquire('wallet:alice');
  await wallets.audit('alice');
  await failure(wallets.debit('alice'));
  const offline = await boot({
    redis: `redis://127.0.0.1:${await freePort()}`,
    waitTime: 0,
    storeTimeout: 200,
  });
  await failure(offline.wallets.debit('alice'));

  const waits = await pointsOf('lock.wait.duration');
  expect(waits.map(({ attributes }) => `${attributes['lock.name']} ${attributes['lock.outcome']}`)).toEqual([
    'statement acquired',
    'import acquired',
    'unnamed acquired',
    'cancelled failed',
    'Wallets.audit skipped',
    'wallet:#{0} busy',
    'wallet:#{0} failed',
  ]);
  const errorTypes = [undefined, undefined, undefined, '_OTHER', undefined, 'LOCK_BUSY', 'LOCK_UNAVAILABLE'];
  const waitSpans = spans.getFinishedSpans().filter(({ name }) => name.startsWith('lock.wait'));
  for (const all of [waits, waitSpans])
    expect(all.map(({ attributes }) => attributes['error.type'])).toEqual(errorTypes);
  expect(await totalOf('lock.waiters')).toBe(0);
  const exported = spans
    .getFinishedSpans()
    .map(({ name, attributes, status, events }) => [name, attributes, status, events]);
  expect(exported).toHaveLength(10);
  expect(JSON.stringify([exported, measurements.getMetrics()])).not.toContain('alice');
});

test('without the module nothing is reported', async () => {
  const { app } = await world.boot({ providers: [Wallets] });
  await app.get(Wallets).debit('a');
  expect(spans.getFinishedSpans()).toEqual([]);
});
