import {
  type Attributes,
  type Context,
  context,
  metrics,
  type Span,
  SpanStatusCode,
  trace,
} from '@opentelemetry/api';
import type { CallMoment, Moment, Observer, Request } from '../../lock/observer.js';
import { real } from '../../common/clock.js';
import { LockError } from '../../common/errors.js';

const SCOPE = 'nestjs-distributed-lock';
const SECONDS = {
  unit: 's',
  advice: { explicitBucketBoundaries: [0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1, 5, 10, 30, 60, 300] },
};

/** A call's wait or its hold. A span processor may throw, so the metrics go first and the span may be missing. */
interface Stage {
  readonly attributes: Attributes;
  readonly caller: Context;
  readonly since: number;
  span?: Span;
}

function attributesOf({ options }: Request): Attributes {
  return { 'lock.name': options.name ?? 'unnamed', 'lock.mode': options.mode };
}

/** A signal's reason is the user's own, and could be anything, so it gets the conventions' word for the rest. */
function errorTypeOf(moment: CallMoment): string | undefined {
  if (moment.type === 'busy') return 'LOCK_BUSY';
  if (moment.type !== 'failed') return undefined;
  return moment.error instanceof LockError ? moment.error.code : '_OTHER';
}

/** Keys appear nowhere, not even in an error's text: they are unbounded, and often personal. */
export class OpenTelemetryObserver implements Observer {
  readonly watchesCalls = true;
  private readonly stages = new WeakMap<Request, Stage>();
  private readonly tracer = trace.getTracer(SCOPE);
  private readonly meter = metrics.getMeter(SCOPE);
  private readonly waitTime = this.meter.createHistogram('lock.wait.duration', {
    description: 'Time spent waiting',
    ...SECONDS,
  });
  private readonly holdTime = this.meter.createHistogram('lock.hold.duration', {
    description: 'Time held',
    ...SECONDS,
  });
  private readonly held = this.meter.createUpDownCounter('lock.held', {
    description: 'Calls that hold a lock',
  });
  private readonly waiters = this.meter.createUpDownCounter('lock.waiters', {
    description: 'Calls that wait for a lock',
  });
  private readonly losses = this.meter.createCounter('lock.losses', {
    description: 'Calls that lost their lock',
  });
  private readonly bypasses = this.meter.createCounter('lock.bypasses', {
    description: 'Calls that ran without their lock in an outage',
  });
  private readonly deadlocks = this.meter.createCounter('lock.deadlocks', {
    description: 'Suspected deadlocks that a call was in',
  });

  on(moment: Moment): void {
    if (!('request' in moment)) return;
    if (moment.type === 'bypassed') return this.bypasses.add(1, attributesOf(moment.request));
    if (moment.type === 'began') return this.begin('wait', moment.request, context.active());
    const stage = this.stages.get(moment.request);
    if (moment.type === 'deadlock') {
      // The wait goes on.
      this.deadlocks.add(1, attributesOf(moment.request));
      return void stage?.span?.addEvent('lock.deadlock', { 'lock.deadlock.waits': moment.circle.length });
    }
    if (!stage) return;
    this.stages.delete(moment.request);
    if (moment.type === 'released' || moment.type === 'interrupted') return this.endHold(stage, moment);
    try {
      this.endWait(stage, moment);
    } finally {
      if (moment.type === 'acquired') this.begin('hold', moment.request, stage.caller);
    }
  }

  wrap<T>(request: Request, work: () => T): () => T {
    const span = this.stages.get(request)?.span;
    return span ? () => context.with(trace.setSpan(context.active(), span), work) : work;
  }

  private begin(kind: 'wait' | 'hold', request: Request, caller: Context): void {
    const attributes = attributesOf(request);
    const stage: Stage = { attributes, caller, since: real.now() };
    this.stages.set(request, stage);
    (kind === 'wait' ? this.waiters : this.held).add(1, attributes);
    stage.span = this.tracer.startSpan(`lock.${kind} ${attributes['lock.name']}`, { attributes }, caller);
  }

  private endWait({ attributes, since, span }: Stage, moment: CallMoment): void {
    this.waiters.add(-1, attributes);
    const errorType = errorTypeOf(moment);
    const outcome = { 'lock.outcome': moment.type, ...(errorType && { 'error.type': errorType }) };
    this.waitTime.record((real.now() - since) / 1000, { ...attributes, ...outcome });
    if (moment.type === 'failed' && moment.error instanceof LockError) {
      span?.setStatus({ code: SpanStatusCode.ERROR, message: moment.error.code });
    }
    span?.setAttributes(outcome).end();
  }

  private endHold({ attributes, since, span }: Stage, moment: CallMoment): void {
    this.held.add(-1, attributes);
    this.holdTime.record((real.now() - since) / 1000, attributes);
    if (moment.type === 'interrupted') {
      this.losses.add(1, { ...attributes, 'lock.loss.reason': moment.reason });
      span
        ?.setAttributes({ 'lock.loss.reason': moment.reason, 'error.type': 'LOCK_LOST' })
        .setStatus({ code: SpanStatusCode.ERROR, message: 'LOCK_LOST' });
    }
    span?.end();
  }
}
