import { isObservable, Observable, of, type Subscriber } from 'rxjs';
import { LockBusyError, LockKeyError, LockUsageError } from '../../common/errors.js';
import { isThenable } from '../../common/thenable.js';
import type { Engine } from '../../engine.js';
import { frameFor, runInFrame } from '../../lock/context.js';
import type { WorkLock } from '../../lock/lock.js';
import { runLocked } from '../../lock/run.js';
import { requestFor } from '../../lock/spellings.js';
import { holdResult } from '../../lock/streams/hold-result.js';
import { lateResultOf } from '../../lock/streams/kinds.js';
import { lazyGenerator } from '../../lock/streams/lazy-generator.js';
import { holdResponse, isUnfinished } from '../../lock/streams/node-stream.js';
import { type Held, ignore, StreamHold } from '../../lock/streams/stream-hold.js';
import { LockedSubscription } from './locked-observable.js';
import type { LockSpec, SpelledKeys } from './lock-spec.js';
import { type Grant, type Handling, Route } from './route.js';
import type { Part } from './shared-run.js';
import { Tick } from './ticks.js';
import { engineFor } from '../running-apps.js';

/** What runs in place of the locked method. */
type Unlocked = () => unknown;

/** One call of a decorated method. */
export class LockedCall {
  /** Set if Nest is calling the method as a handler. */
  readonly route: Route | undefined;
  private readonly handling: Handling | undefined;
  private readonly tick: Tick | undefined;

  constructor(
    private readonly spec: LockSpec,
    private readonly method: (...args: unknown[]) => unknown,
    private readonly instance: unknown,
    private readonly args: unknown[],
  ) {
    const around = Route.current();
    this.route = around?.spec === spec ? around : undefined;
    this.handling = around?.handling;
    if (this.route) this.route.handling.args = args;
    this.tick = Tick.of(spec, instance);
  }

  /** `left` aborts if the reader of a generator leaves. */
  async toPromise(left?: AbortSignal): Promise<unknown> {
    const grant = await this.obtain(left);
    if (!grant) return undefined;
    if (typeof grant === 'function') return this.unlocked(grant);
    const run = runLocked(grant.lock, () => this.invokeAsync(), {
      baggage: this.route?.inside(),
      leave: grant.leave,
      holdResult: (result) => this.holdResponse(result, grant) ?? this.holdStream(result, grant, left),
    });
    grant.share?.(run);
    return this.unlessObservable(await run);
  }

  private unlessObservable(result: unknown): unknown {
    if (!isObservable(result)) return result;
    throw new LockUsageError(
      `${this.spec.method} returned an Observable, whose work would run after the lock's release. Declare it as ` +
        "`(): Observable<T>`, without async and with a value import from 'rxjs', or return lastValueFrom(…)",
    );
  }

  /** Locked from the first step to the last. */
  toGenerator(): AsyncGenerator<unknown, unknown> {
    return lazyGenerator((left) => this.toPromise(left));
  }

  /** Locked from subscribe to teardown. */
  toObservable(): Observable<unknown> {
    return new Observable((subscriber) => {
      const { route } = this;
      const subscription = new LockedSubscription(subscriber, route, this.spec.options);
      const unsubscribed = new AbortController();
      let waiting = true;
      const run = async (): Promise<void> => {
        const grant = await this.obtain(unsubscribed.signal);
        waiting = false;
        if (typeof grant === 'function') return this.subscribeUnlocked(grant, subscriber);
        // Nest takes a handler that completes without a value for an error.
        if (!grant && route) subscriber.next(undefined);
        const work = (): Promise<void> =>
          subscription.run(grant!.lock, () => this.invoke() as Observable<unknown>);
        if (grant) await runLocked(grant.lock, work, { baggage: route?.inside(), leave: grant.leave });
        subscription.complete();
      };
      run().catch((error: unknown) => subscription.fail(error));
      return () => waiting && unsubscribed.abort();
    });
  }

  /** Passes the lock on to the response of a handler with `@Res()`, if that is still to be written. */
  private holdResponse(result: unknown, { lock, leave }: Grant): Held | undefined {
    const { route } = this;
    const { options } = this.spec;
    const response = route?.handling.handler.answersItself && route.handling.response;
    if (!response || options.holdStream === false || !lock.open || !isUnfinished(response)) return undefined;
    holdResponse(response, new StreamHold(lock, options, leave, route.inside()));
    return { value: result, cancel: ignore };
  }

  private holdStream(result: unknown, { lock, leave }: Grant, left?: AbortSignal): Held | undefined {
    const { route, spec } = this;
    // An Observable is refused, and needs no warning.
    if (typeof result !== 'object' || isObservable(result)) return undefined;
    if (spec.sharedRuns) return void this.refuseStream(result);
    const held = holdResult(result, lock, spec.options, spec.generates, leave, route?.inside());
    if (!held) return undefined;
    // Nobody may ever read it: an interceptor may throw, or the client may have gone.
    route?.afterResponse(held.cancel);
    if (left?.aborted) held.cancel();
    else left?.addEventListener('abort', held.cancel);
    return held;
  }

  /** Also when only one call has waited, so that the mistake does not first show under load. */
  private refuseStream(result: unknown): void {
    const late = this.spec.options.holdStream !== false && lateResultOf(result);
    if (!late) return;
    if (late.kind === 'node') late.stream.on('error', ignore).destroy?.();
    if (late.kind === 'web') late.stream.cancel().catch(ignore);
    throw new LockUsageError(
      `${this.spec.method} returned ${late.what}, which only one of the calls that coalesce could read. ` +
        'Return its content, or state holdStream: false if they can share it',
    );
  }

  private unlocked<T>(work: () => T): T {
    return this.route ? runInFrame(frameFor(undefined, this.route.inside()), work) : work();
  }

  private async subscribeUnlocked(work: Unlocked, subscriber: Subscriber<unknown>): Promise<void> {
    if (subscriber.closed) return;
    const result = await this.unlocked(work);
    this.unlocked(() => (isObservable(result) ? result : of(result)).subscribe(subscriber));
  }

  private invoke(): unknown {
    return this.method.apply(this.instance, this.args);
  }

  private invokeAsync(): unknown {
    const returned = this.invoke();
    // A query builder starts when `then` is called, and that has to happen in the lock's context.
    if (isThenable(returned)) return Promise.resolve(returned);
    if (returned === undefined || isObservable(returned) || this.route || this.spec.generates)
      return returned;
    throw synchronous(this.spec.method);
  }

  /** Undefined if the call is skipped. */
  private async obtain(cancel: AbortSignal | undefined): Promise<Grant | Unlocked | undefined> {
    const { spec, route, instance, args } = this;
    if (route?.busy) return this.standIn(route.busy);
    if (!spec.fallbacks.wantsLock(instance, args))
      return () => (spec.returnsObservable ? this.invoke() : this.invokeAsync());
    const joined = route?.keys && (await route.join());
    try {
      if (joined) return spec.readsRequest ? await this.addPipedKeys(joined, route, cancel) : joined;
      const keys = this.keys();
      const engine = engineFor(instance, spec.method);
      const terms = spec.termsFor(instance, args);
      if (this.tick && !(await this.tick.claim(engine, spec, keys.written))) return this.skip(engine, keys);
      const shared = spec.sharedRuns?.join(engine, instance, keys, terms, route?.handling.signal);
      if (shared) return this.partIn(await shared);
      const lock = await spec.acquire(engine, keys, [route?.handling.signal, cancel], terms);
      return lock ? { lock } : undefined;
    } catch (error) {
      if (spec.fallbacks.standIn && error instanceof LockBusyError) return this.standIn(error);
      throw error;
    }
  }

  private partIn(part: Part): Grant | Unlocked | undefined {
    return typeof part === 'function' ? async () => this.unlessObservable(await part()) : part;
  }

  private keys(): SpelledKeys {
    const { spec, args, handling } = this;
    const piped = (spec.readsRequest && handling?.args && handling.handler.parameters) || [];
    const sources = {
      args,
      request: handling?.request,
      piped: piped.map(({ index, path }) => ({ path, value: handling!.args![index] })),
    };
    return spec.keysFor(sources, this.instance, this.route !== undefined);
  }

  /** The interceptor has locked the request's own text. A pipe may have made another id of that since. */
  private async addPipedKeys(joined: Grant, route: Route, cancel?: AbortSignal): Promise<Grant | undefined> {
    const { spec } = this;
    const { lock } = joined;
    let added: WorkLock | null;
    try {
      const keys = this.keys();
      const all = requestFor(keys.written, spec.options, keys.others).keys;
      if (!lock.held || route.locks.length > 1 || all.every((key) => lock.entryOf(key))) return joined;
      // These keys come out of order, so two requests can each have what the other waits for.
      const onDeadlock = spec.options.onDeadlock ?? 'throw';
      const terms = { ...spec.options, reentrant: true, reentrantStated: true, onDeadlock };
      const engine = engineFor(this.instance, spec.method);
      added = await spec.acquire(engine, keys, [route.handling.signal, cancel], terms);
    } catch (error) {
      // A pipe has taken the value out of the request, and so made no other of it.
      if (error instanceof LockKeyError) return joined;
      await joined.leave!();
      throw error;
    }
    if (!added) return void (await joined.leave!());
    route.hold(added);
    return { lock: added, leave: joined.leave };
  }

  private skip({ observer }: Engine, { written }: SpelledKeys): undefined {
    const request = { keys: written, options: this.spec.options };
    observer.on({ type: 'began', request });
    observer.on({ type: 'skipped', request, waitTime: 0 });
    return undefined;
  }

  private standIn(error: LockBusyError): Unlocked {
    return () => this.spec.fallbacks.standIn!.call(this.instance, error, ...this.args);
  }
}

/** The compiler records `Function` for a class that is imported as a type alone. */
export function typeOnly(method: string): LockUsageError {
  return new LockUsageError(
    `${method} returns a function, or a class that comes from \`import type\`, which is erased. For an Observable, ` +
      "write `import { Observable } from 'rxjs'`, without `type`. For anything else, make the method async",
  );
}

export function synchronous(method: string): LockUsageError {
  return new LockUsageError(
    `${method} is synchronous, but taking a lock is not, so its callers get a promise. Make it async and await it`,
  );
}
