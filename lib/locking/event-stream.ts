import { Observable, type Observer, type OperatorFunction, Subject, Subscription } from 'rxjs';
import { messageOf } from '../common/errors.js';
import type { LockEvent } from '../common/events.js';
import type { Log } from '../common/logger.js';
import { runOutsideLocks } from './context.js';
import type { Keys } from './keys.js';
import type { CallOptions } from './options.js';

type Details<Event = LockEvent> = Event extends unknown
  ? Omit<Event, 'key' | 'keys' | 'mode' | 'name'>
  : never;

export class EventStream {
  readonly events$: Observable<LockEvent>;
  private readonly subject = new Subject<LockEvent>();

  constructor(log: Log) {
    this.events$ = guarded(this.subject, (error) =>
      log.error(`A lock event listener failed: ${messageOf(error)}`),
    );
  }

  /** Ask before building an event. */
  get observed(): boolean {
    return this.subject.observed;
  }

  emit(keys: Keys, { mode, name }: CallOptions, details: Details): void {
    const event: LockEvent = { key: keys[0], keys: [...keys], mode, name, ...details };
    // Later, so that a listener that takes or releases a lock finds no change half made.
    void Promise.resolve().then(() => runOutsideLocks(() => this.subject.next(event)));
  }

  complete(): void {
    void Promise.resolve().then(() => runOutsideLocks(() => this.subject.complete()));
  }
}

/** RxJS rethrows a listener's error from a timer, which would end the process and with it every hold. */
function guarded<T>(source: Observable<T>, report: (error: unknown) => void): Observable<T> {
  const plain = new Observable<T>((subscriber) => source.subscribe(subscriber));
  const attempt = (listener: () => unknown): void =>
    void new Promise((resolve) => resolve(listener())).catch(report);
  const subscribe = (listener?: Partial<Observer<T>> | ((value: T) => void)): Subscription => {
    // An operator's subscriber has its own teardown and error handling.
    if (listener instanceof Subscription) return source.subscribe(listener as Partial<Observer<T>>);
    const observer = typeof listener === 'function' ? { next: listener } : listener;
    return source.subscribe({
      next: (value) => attempt(() => observer?.next?.(value)),
      error: (error) => attempt(() => (observer?.error ? observer.error(error) : report(error))),
      complete: () => attempt(() => observer?.complete?.()),
    });
  };
  const pipe = (...operators: OperatorFunction<T, T>[]): Observable<T> =>
    guarded(
      operators.reduce((piped, operator) => operator(piped), source),
      report,
    );
  return Object.assign(plain, { subscribe, pipe });
}
