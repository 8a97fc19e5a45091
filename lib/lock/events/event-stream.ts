import { AsyncResource } from 'node:async_hooks';
import { Observable, type Observer as Listener, type OperatorFunction, Subject, Subscription } from 'rxjs';
import { runInFrame } from '../context.js';
import type { Moment, Observer, Request } from '../observer.js';
import type { CallOptions } from '../options.js';
import { shownKey, writtenKeys } from '../spellings.js';
import type { LockEvent } from '../../common/events.js';
import { type UserCallbacks, outsideCalls } from '../../common/user-callbacks.js';

/** Turns moments into the public events. */
export class EventStream implements Observer {
  readonly events$: Observable<LockEvent>;
  private readonly subject = new Subject<LockEvent>();
  private readonly contexts = new WeakMap<Request, AsyncResource>();

  constructor(callbacks: UserCallbacks) {
    this.events$ = guarded(this.subject, (listener) => callbacks.run('A lock event listener', listener));
  }

  get watchesCalls(): boolean {
    return this.subject.observed;
  }

  on(moment: Moment): void {
    if (!this.subject.observed) return;
    if (moment.type === 'began')
      return void this.contexts.set(moment.request, new AsyncResource('LockEvent'));
    const event = eventOf(moment);
    if (!event) return;
    const context = 'request' in moment ? this.contexts.get(moment.request) : undefined;
    // A listener gets its call's async values, such as a request id, but must not re-enter that call's locks.
    const emit = (): void => runInFrame(undefined, () => this.subject.next(event));
    // Later, so that a listener that takes or releases a lock finds no change half made.
    void Promise.resolve().then(() => (context ? context.runInAsyncScope(emit) : emit()));
  }

  complete(): void {
    void Promise.resolve().then(() => outsideCalls(() => this.subject.complete()));
  }
}

function eventOf(moment: Moment): LockEvent | undefined {
  if ('hold' in moment) {
    const { claim, terms, loss } = moment.hold;
    const key = shownKey(claim.key, terms as CallOptions);
    const about = {
      key,
      keys: [key],
      mode: terms.mode,
      name: terms.name,
      owner: claim.owner,
    };
    return moment.type === 'lost'
      ? { ...about, type: 'lost', reason: loss! }
      : { ...about, type: 'renewal-failed', error: moment.error };
  }
  const { request, ...details } = moment;
  if (details.type === 'began' || details.type === 'failed' || details.type === 'interrupted')
    return undefined;
  const [keys, { options }] = [writtenKeys(request), request];
  return { key: keys[0], keys: [...keys], mode: options.mode, name: options.name, ...details };
}

/** RxJS rethrows a listener's error from a timer, which would end the process and with it every hold. */
function guarded<T>(source: Observable<T>, attempt: (listener: () => unknown) => void): Observable<T> {
  const plain = new Observable<T>((subscriber) => source.subscribe(subscriber));
  const subscribe = (listener?: Partial<Listener<T>> | ((value: T) => void)): Subscription => {
    // An operator's subscriber has its own teardown and error handling.
    if (listener instanceof Subscription) return source.subscribe(listener as Partial<Listener<T>>);
    const observer = typeof listener === 'function' ? { next: listener } : listener;
    return source.subscribe({
      next: (value) => attempt(() => observer?.next?.(value)),
      error: (error) => attempt(() => (observer?.error ? observer.error(error) : Promise.reject(error))),
      complete: () => attempt(() => observer?.complete?.()),
    });
  };
  const pipe = (...operators: OperatorFunction<T, T>[]): Observable<T> =>
    guarded(
      operators.reduce((piped, operator) => operator(piped), source),
      attempt,
    );
  return Object.assign(plain, { subscribe, pipe });
}
