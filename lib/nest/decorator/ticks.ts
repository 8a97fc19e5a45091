import { createHash } from 'node:crypto';
import { currentFrame, frameFor, runInFrame } from '../../lock/context.js';
import type { Keys } from '../../lock/keys.js';
import { type CallOptions, parseOptions } from '../../lock/options.js';
import { usualSpelling } from '../../lock/spellings.js';
import { LockUnavailableError } from '../../common/errors.js';
import { RULES } from '../../common/mode.js';
import { timerFor } from '../../common/timer.js';
import type { Engine } from '../../engine.js';
import { type CronJob, type Job, type ScheduledMethod, wrapScheduledJobs } from '../nest-internals.js';
import type { LockSpec } from './lock-spec.js';

const RETRY_DELAY = 100;
const NO_OPTIONS = parseOptions(undefined, undefined);

/** One call of a method by the scheduler. Each lock on that method claims it once. */
export class Tick {
  private readonly seen = new Set<LockSpec>();

  /** `name` identifies one tick of a cron job, and is the same on every replica. The ticks of an interval have none. */
  constructor(
    private readonly instance: object,
    private readonly method: object,
    private readonly period: number,
    private readonly name?: number,
  ) {}

  /** Undefined for a call by hand, and where every replica is to run the job. */
  static of(spec: LockSpec, instance: unknown): Tick | undefined {
    const tick = currentFrame()?.baggage;
    if (!(tick instanceof Tick) || tick.instance !== instance || tick.seen.has(spec)) return undefined;
    if (Reflect.get(tick.instance, spec.property) !== tick.method) return undefined;
    tick.seen.add(spec);
    const byDefault =
      RULES[spec.options.mode].sole && (tick.name !== undefined || spec.fallbacks.ifBusy === 'skip');
    return (spec.oncePerTick ?? byDefault) ? tick : undefined;
  }

  /** Whether this replica has got the tick. The claim is a lock that stays taken, so it lasts as any lock does. */
  async claim(engine: Engine, spec: LockSpec, keys: Keys): Promise<boolean> {
    const { wheel, settings, calls } = engine;
    const { period, name } = this;
    const { waitTime = settings.waitTime, outageWaitTime = settings.outageWaitTime } = spec.options;
    const startedAt = wheel.now();
    // An interval's claim ends a little early, so that its replica finds it gone at the next tick.
    const lasts =
      name === undefined ? period - Math.min(period / 10, 1000) : period + 2 * settings.storeTimeout;
    const waits = spec.fallbacks.ifBusy === 'skip' ? (spec.options.waitTime ?? 0) : waitTime;
    const retriesUntil = startedAt + Math.min(waits, outageWaitTime, period / 2);
    const options: CallOptions = {
      ...NO_OPTIONS,
      waitTime: 0,
      outageWaitTime,
      leaseTime: Math.ceil(Math.max(lasts, 2 * settings.storeTimeout)),
      fencing: false,
      reentrant: false,
      onUnavailable: spec.options.onUnavailable,
      unobserved: true,
    };
    for (;;) {
      try {
        const claim = await engine.acquireForWork([this.keyFor(spec, keys)], options, 'null');
        claim?.entries[0]?.hold.keep(startedAt + lasts);
        void claim?.close();
        return claim !== null;
      } catch (error) {
        // A longer `waitTime` would wait for another replica's claim as well as for Redis.
        if (!(error instanceof LockUnavailableError)) throw error;
        if (wheel.now() >= retriesUntil || calls.phase !== 'running')
          throw Object.assign(error, { key: keys[0] });
        await new Promise<void>((resolve) => wheel.schedule(timerFor(resolve), wheel.now() + RETRY_DELAY));
      }
    }
  }

  // A stored format: replicas of different releases have to agree on it.
  private keyFor({ property }: LockSpec, keys: Keys): string {
    const digest = createHash('sha256')
      .update(JSON.stringify(keys.map(usualSpelling).sort()))
      .digest('hex');
    const job = `${this.instance.constructor.name}.${String(property)}`;
    return `once-per-tick:${job}:${digest.slice(0, 16)}:${this.name ?? 'interval'}`;
  }
}

/** Makes the scheduler's calls carry their `Tick`. Call it before the scheduler's `onModuleInit`. */
export function markTicks(providers: readonly unknown[]): void {
  wrapScheduledJobs(providers, withTicks);
}

function withTicks(job: Job, { instance, method, isCron, interval }: ScheduledMethod): Job {
  let last: Date | null | undefined;

  function tickOf(cronJob: CronJob | undefined): Tick | undefined {
    if (!isCron || !cronJob?.lastDate)
      return interval === undefined ? undefined : new Tick(instance, method, interval);
    // A `fireOnTick()` by hand leaves the date as it was.
    const before = last;
    last = cronJob.lastDate();
    if (!last || last === before) return undefined;
    if (cronJob.runOnce) return new Tick(instance, method, 3_600_000, Number(cronJob.cronTime.source));
    // The time of the next tick is the same on every replica, however late this one has fired by its own clock.
    const next = Number(cronJob.nextDate());
    return new Tick(instance, method, next - Date.now(), next);
  }

  return function (...args) {
    const tick = tickOf(this);
    return tick ? runInFrame(frameFor(undefined, tick), () => job.apply(this, args)) : job.apply(this, args);
  };
}
