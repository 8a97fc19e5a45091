import { context, metrics, type Span, SpanStatusCode, trace } from '@opentelemetry/api';
import { now } from '../common/clock.js';
import { LockError } from '../common/errors.js';
import type { Tracer } from '../locking/tracer.js';

const SCOPE = 'nestjs-distributed-lock';
const SECONDS = {
  unit: 's',
  advice: { explicitBucketBoundaries: [0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1, 5, 10, 30, 60, 300] },
};

/** Keys appear nowhere, not even in an error's text: they are unbounded, and often personal. */
export function openTelemetryTracer(): Tracer {
  const tracer = trace.getTracer(SCOPE);
  const meter = metrics.getMeter(SCOPE);
  const waitTime = meter.createHistogram('lock.wait.duration', {
    description: 'Time spent waiting',
    ...SECONDS,
  });
  const holdTime = meter.createHistogram('lock.hold.duration', { description: 'Time held', ...SECONDS });
  const held = meter.createUpDownCounter('lock.held', { description: 'Calls that hold a lock' });
  const waiters = meter.createUpDownCounter('lock.waiters', { description: 'Calls that wait for a lock' });
  const losses = meter.createCounter('lock.losses', { description: 'Calls that lost their lock' });

  return ({ name = 'unnamed', mode }) => {
    const attributes = { 'lock.name': name, 'lock.mode': mode };
    const caller = context.active();
    const waitSpan = tracer.startSpan(`lock.wait ${name}`, { attributes }, caller);
    let holdSpan: Span | undefined;
    let since = now();
    waiters.add(1, attributes);

    return {
      waited(outcome, error) {
        waiters.add(-1, attributes);
        waitTime.record((now() - since) / 1000, { ...attributes, 'lock.outcome': outcome });
        waitSpan.setAttribute('lock.outcome', outcome);
        if (error instanceof LockError)
          waitSpan.setStatus({ code: SpanStatusCode.ERROR, message: error.code });
        waitSpan.end();
        if (outcome !== 'acquired') return;
        since = now();
        held.add(1, attributes);
        holdSpan = tracer.startSpan(`lock.hold ${name}`, { attributes }, caller);
      },

      wrap: (work) => () =>
        holdSpan ? context.with(trace.setSpan(context.active(), holdSpan), work) : work(),

      ended(loss) {
        if (!holdSpan) return;
        held.add(-1, attributes);
        holdTime.record((now() - since) / 1000, attributes);
        if (loss) {
          losses.add(1, { ...attributes, 'lock.loss.reason': loss });
          holdSpan
            .setAttribute('lock.loss.reason', loss)
            .setStatus({ code: SpanStatusCode.ERROR, message: 'LOCK_LOST' });
        }
        holdSpan.end();
        holdSpan = undefined;
      },
    };
  };
}
