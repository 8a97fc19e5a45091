import { AsyncResource } from 'node:async_hooks';
import { messageOf } from './errors.js';
import { type Log, WarnOnce } from './logger.js';

// A timer or a batch inherits the async context of the call that started it. This context predates every call.
const NO_CALL = new AsyncResource('DistributedLock');

/** Runs `work` where no call's locks or other async values are in reach. */
export function outsideCalls<T>(work: () => T): T {
  // A resource of its own, on which a value set by `enterWith` would stay.
  return NO_CALL.runInAsyncScope(() => new AsyncResource('DistributedLock').runInAsyncScope(work));
}

/** Runs users' callbacks and their logger. What they throw is logged, and fails no lock call. */
export class UserCallbacks implements Log {
  readonly once = new WarnOnce(this);

  constructor(private readonly logger: Log) {}

  /** `who` begins the log line. */
  run(who: string, work: () => unknown): void {
    const report = (error: unknown): void => this.write('error', () => `${who} failed: ${messageOf(error)}`);
    try {
      (work() as Promise<unknown> | undefined)?.then?.(undefined, report);
    } catch (error) {
      report(error);
    }
  }

  /** Node would rethrow a listener's error as an uncaught one, which ends the process and with it every hold. */
  guardedController(): AbortController {
    const controller = new AbortController();
    const { signal } = controller;
    type Listener = Parameters<AbortSignal['removeEventListener']>[1];
    const guards = new WeakMap<object, Listener>();
    const guardOf = (listener: Listener): Listener => {
      if (!listener || guards.has(listener)) return listener && guards.get(listener)!;
      const guard = (event: Event): void =>
        this.run("A listener of a lock's signal", () =>
          typeof listener === 'function' ? listener.call(signal, event) : listener.handleEvent(event),
        );
      guards.set(listener, guard);
      return guard;
    };
    for (const name of ['addEventListener', 'removeEventListener'] as const) {
      const original = signal[name].bind(signal);
      const value: typeof original = (type: string, listener: Listener, options?: object | boolean) =>
        original(type, guardOf(listener), options);
      Object.defineProperty(signal, name, { value, configurable: true, writable: true });
    }
    return controller;
  }

  log(message: string): void {
    this.write('log', () => message);
  }

  warn(message: string): void {
    this.write('warn', () => message);
  }

  error(message: string): void {
    this.write('error', () => message);
  }

  private write(level: keyof Log, message: () => string): void {
    try {
      outsideCalls(() => this.logger[level](message()));
    } catch {
      // There is nowhere left to report it.
    }
  }
}
