// A span processor runs in the midst of a batch's replies, so what it throws could reach every call of that batch.
import { context, metrics, trace } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import {
  AggregationTemporality,
  InMemoryMetricExporter,
  MeterProvider,
  PeriodicExportingMetricReader,
} from '@opentelemetry/sdk-metrics';
import { BasicTracerProvider } from '@opentelemetry/sdk-trace-base';
import { DistributedLockTelemetryModule } from '../../lib/addons/telemetry/index.js';
import { aborted, failure, until } from '../support/async.js';
import { times } from '../support/faults.js';
import { errorsIn, useRedisApps } from '../support/nest.js';
import { ended, eventsOf, expectNothingLeft, thrower } from './support.js';

const world = useRedisApps();
let measurements: InMemoryMetricExporter, meters: MeterProvider;

afterEach(async () => {
  await meters.shutdown();
  for (const api of [context, trace, metrics]) api.disable();
});

function boot(hook: string, stage: string, action: () => void) {
  const processor = {
    onStart() {},
    onEnd() {},
    forceFlush: async () => {},
    shutdown: async () => {},
    [hook]: ({ name }) => name.startsWith(stage) && action(),
  };
  measurements = new InMemoryMetricExporter(AggregationTemporality.CUMULATIVE);
  meters = new MeterProvider({ readers: [new PeriodicExportingMetricReader({ exporter: measurements })] });
  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors: [processor] }));
  metrics.setGlobalMeterProvider(meters);
  return world.boot({ imports: [DistributedLockTelemetryModule] });
}

async function totals() {
  await meters.forceFlush();
  const all = measurements.getMetrics().at(-1)!.scopeMetrics[0]!.metrics;
  const totalOf = (name: string) => {
    const points: any[] = all.find(({ descriptor }) => descriptor.name === name)?.dataPoints ?? [];
    return points.reduce((sum, { value }) => sum + value, 0);
  };
  return { held: totalOf('lock.held'), waiters: totalOf('lock.waiters'), losses: totalOf('lock.losses') };
}

describe.each([
  ['onStart', 'lock.wait'],
  ['onEnd', 'lock.wait'],
  ['onStart', 'lock.hold'],
  ['onEnd', 'lock.hold'],
])('a processor whose %s of %s', (hook, stage) => {
  const bootThrowing = () => boot(hook, stage, thrower('bad processor'));

  it('throws harms no call of a batch, a line or a nesting', async () => {
    const { app, locks, logs } = await bootThrowing();
    const events = eventsOf(locks);
    const calls = times(12, (index) =>
      locks.withLock(`key:${index % 4}`, ({ key }) => locks.withLock([key, `own:${index}`], () => index)),
    );
    expect(await ended(Promise.all(calls))).toEqual(times(12, (index) => index));
    await expectNothingLeft(app, world.redis);
    expect(await totals()).toEqual({ held: 0, waiters: 0, losses: 0 });
    expect(events.filter(({ type }) => type === 'released')).toHaveLength(24);
    expect(errorsIn(logs)[0]).toContain('bad processor');
  });

  it('throws leaves a busy, a cancelled and a lost call their own outcomes', async () => {
    const { app, locks } = await bootThrowing();
    const lock = await locks.acquire('a');
    const { signal } = lock;
    expect(await ended(locks.tryAcquire('a'))).toBeNull();
    expect(await ended(failure(locks.acquire('a', { waitTime: 20 })))).toMatchObject({ code: 'LOCK_BUSY' });
    const controller = new AbortController();
    const cancelled = failure(locks.acquire('a', { signal: controller.signal }));
    controller.abort('no longer wanted');
    expect(await ended(cancelled)).toBe('no longer wanted');

    await locks.forceRelease('a');
    expect(await ended(aborted(signal))).toMatchObject({ reason: 'removed' });
    expect(await ended(failure(lock.release()))).toMatchObject({ code: 'LOCK_LOST' });
    await expectNothingLeft(app, world.redis);
    expect(await totals()).toEqual({ held: 0, waiters: 0, losses: 1 });
  });

  it('cancels the calls in line and takes a lock itself leaves nothing behind', async () => {
    const controller = new AbortController();
    let own: Promise<string> | undefined;
    const { app, locks } = await boot(hook, `${stage} first`, () => {
      controller.abort('cancelled');
      own = locks.withLock('a', () => 'done');
    });
    const { signal } = controller;
    const calls = [locks.withLock('a', () => 'done', { name: 'first' })];
    calls.push(...times(3, () => locks.withLock('a', () => 'done', { signal }).catch((reason) => reason)));
    const [first, ...others] = await ended(Promise.all(calls));
    expect(first).toBe('done');
    for (const outcome of others) expect(['done', 'cancelled']).toContain(outcome);
    await until(() => own !== undefined);
    expect(await ended(own!)).toBe('done');
    await expectNothingLeft(app, world.redis);
    expect(await totals()).toEqual({ held: 0, waiters: 0, losses: 0 });
  });
});
