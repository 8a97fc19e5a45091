import { type Calls, isAborted } from './calls.js';
import type { Observer, Request } from './observer.js';
import { LockUnavailableError } from '../common/errors.js';
import type { UserCallbacks } from '../common/user-callbacks.js';
import type { Holds } from '../watchdog/holds.js';
import { isOutageError } from '../store/store-error.js';
import { BypassedLock } from './bypassed-lock.js';
import type { OutageWatch } from './outage-watch.js';

interface BypassContext {
  readonly calls: Pick<Calls, 'phase'>;
  readonly holds: Pick<Holds, 'knowsTaken'>;
  readonly outages: OutageWatch;
  readonly observer: Observer;
  readonly callbacks: UserCallbacks;
}

/** For a call with `onUnavailable: 'run'` that has failed. Throws its error again unless it may run without the lock. */
export function bypass(context: BypassContext, request: Request, error: unknown): BypassedLock {
  const { calls, holds, outages, observer, callbacks } = context;
  const { keys, options } = request;
  if (!(error instanceof LockUnavailableError)) throw error;
  if (calls.phase !== 'running' || isAborted(options.signal)) throw error;
  // In an outage a call's last error may be another, such as the wait for credentials before a reconnect.
  if (!isOutageError(error) && !(error.key && outages.errorFor([error.key]))) throw error;
  if (keys.some((key) => holds.knowsTaken(key))) throw error;
  if (observer.watchesCalls) observer.on({ type: 'bypassed', request, error });
  return new BypassedLock(keys, error, callbacks);
}
