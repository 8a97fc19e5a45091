import { Observable, type Subscriber, type Subscription } from 'rxjs';
import { currentFrame, runInFrame } from '../../lock/context.js';
import { abortAsReleased, type WorkLock } from '../../lock/lock.js';
import type { CallOptions } from '../../lock/options.js';
import { warnOfLate } from '../../lock/streams/hold-result.js';
import { lateResultOf } from '../../lock/streams/kinds.js';
import { LeaseTimer } from '../../lock/streams/stream-hold.js';
import type { Route } from './route.js';

/** The work of a method that returns an Observable: it lasts from the subscription to the teardown. */
export class LockedSubscription {
  // What the subscriber does is not part of the locked work, so it must not re-enter.
  private readonly outside = currentFrame();
  private answered = false;
  /** Set while the work goes on for a subscriber that has left. */
  private overtime: LeaseTimer | undefined;

  constructor(
    private readonly subscriber: Subscriber<unknown>,
    private readonly route: Route | undefined,
    private readonly options: CallOptions,
  ) {}

  complete(): void {
    runInFrame(this.outside, () => this.subscriber.complete());
  }

  fail(error: unknown): void {
    runInFrame(this.outside, () => this.subscriber.error(error));
  }

  /** Settles once the source has ended or was torn down. */
  async run(lock: WorkLock, invoke: () => Observable<unknown>): Promise<void> {
    const { subscriber, route } = this;
    if (subscriber.closed) return;
    let source: Subscription | undefined;
    let ended = false;
    try {
      await new Promise<void>((resolve, reject) => {
        const stop = (): void => {
          if (!ended) abortAsReleased(lock);
          resolve();
        };
        const onLoss = (): void => {
          if (ended || this.overtime || subscriber.closed) return;
          // While Redis keeps the key, a release would let a rival in beside a promise that is still running.
          if (this.answered || !lock.entries.some(({ hold }) => hold.leased))
            return reject(lock.signal.reason);
          this.overtime = new LeaseTimer(lock, stop);
          this.fail(lock.signal.reason);
        };
        // Later, so that the work's own listeners hear of the loss before its teardown.
        lock.signal.addEventListener('abort', () => queueMicrotask(onLoss));
        subscriber.add(() => {
          if (ended || this.overtime) return;
          // An interceptor that gives up cannot stop a promise behind the Observable, and the client will retry.
          const mayGoOn =
            !this.answered && route?.outermost && !route.handling.handler.sendsEvents && lock.held;
          if (mayGoOn) return void (this.overtime = new LeaseTimer(lock, stop));
          stop();
          source?.unsubscribe();
        });
        // Through an operator's subscriber, so that even a synchronous source can be stopped.
        new Observable((inner) => invoke().subscribe((source = inner))).subscribe({
          next: (value) => {
            this.answered = true;
            if (this.overtime) return stop();
            const late = lateResultOf(value);
            if (late) warnOfLate(late, lock, this.options, false);
            runInFrame(this.outside, () => subscriber.next(value));
          },
          error: reject,
          complete: resolve,
        });
      });
    } finally {
      ended = true;
      this.overtime?.stop();
      source?.unsubscribe();
    }
  }
}
