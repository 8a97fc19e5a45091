import type { LockLostReason } from '../common/errors.js';
import type { DeadlockWait } from '../common/events.js';
import { outsideCalls, type UserCallbacks } from '../common/user-callbacks.js';
import type { Hold } from '../watchdog/hold.js';
import type { StoreError } from '../store/store-error.js';
import type { Keys } from './keys.js';
import type { CallOptions } from './options.js';

/** What one call asks for. It is the same object in all of that call's moments. */
export interface Request {
  /** With the other spellings, in the order in which they are taken. */
  readonly keys: Keys;
  readonly options: CallOptions;
}

/** A step in a call's life. `interrupted`: its lock is lost. That may come more than once. `bypassed` follows `failed`. */
export type CallMoment = { readonly request: Request } & (
  | { readonly type: 'began' }
  | { readonly type: 'busy' | 'skipped'; readonly waitTime: number }
  | { readonly type: 'deadlock'; readonly circle: readonly DeadlockWait[] }
  | { readonly type: 'failed'; readonly error: unknown }
  | { readonly type: 'bypassed'; readonly error: Error }
  | {
      readonly type: 'acquired';
      readonly owner: string;
      readonly waitTime: number;
      readonly reentered: boolean;
    }
  | { readonly type: 'interrupted'; readonly reason: LockLostReason }
  | {
      readonly type: 'released';
      readonly owner: string;
      readonly holdTime: number;
      readonly reentered: boolean;
      readonly detached?: true;
    }
);

/** These come once for a hold, however many calls share it. */
type HoldMoment = { readonly hold: Hold } & (
  { readonly type: 'lost' } | { readonly type: 'renewal-failed'; readonly error: StoreError }
);

export type Moment = CallMoment | HoldMoment;

/** The one seam through which anything watches locks. */
export interface Observer {
  /** Unless it is true, a call need not make its moments. */
  readonly watchesCalls: boolean;
  /** `began` comes in the caller's async context, and the others in none. */
  on(moment: Moment): void;
  /** Puts a call's work in a context of the observer's. */
  wrap?<T>(request: Request, work: () => T): () => T;
}

/** Passes each moment to every observer. They run users' code, such as span processors. */
export class Observers implements Observer {
  constructor(
    private readonly callbacks: UserCallbacks,
    readonly all: Observer[],
  ) {}

  get watchesCalls(): boolean {
    for (const observer of this.all) if (observer.watchesCalls) return true;
    return false;
  }

  on(moment: Moment): void {
    if ('request' in moment && moment.request.options.unobserved) return;
    const tell = (): void => {
      for (const observer of this.all) this.callbacks.run('An observer of locks', () => observer.on(moment));
    };
    if (moment.type === 'began') tell();
    else outsideCalls(tell);
  }

  wrap<T>(request: Request, work: () => T): () => T {
    return this.all.reduce((inner, observer) => observer.wrap?.(request, inner) ?? inner, work);
  }
}
