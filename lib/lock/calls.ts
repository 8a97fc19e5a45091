import { addAbortListener } from 'node:events';
import type { UserCallbacks } from '../common/user-callbacks.js';
import { Queue } from '../common/queue.js';
import type { Call } from './call.js';

/** The calls that have no answer yet, so that a signal or the shutdown can end them. */
export class Calls {
  size = 0;
  /** Under `coalesce`, the callers who wait behind one of these calls. They take memory too. */
  sharing = 0;
  /** `draining`: no wait outlasts `shutdownTimeout`. `closing`: only calls inside a live hold get in. */
  phase: 'running' | 'draining' | 'closing' | 'closed' = 'running';
  private readonly queue = new Queue<Call>();
  // One listener per signal: an EventTarget gets slow with many, and warns of a leak.
  private readonly bySignal = new Map<AbortSignal, { calls: Set<Call>; listener: Disposable }>();

  constructor(private readonly callbacks: UserCallbacks) {}

  /** The oldest. */
  get first(): Call | undefined {
    return this.queue.first;
  }

  all(): Call[] {
    return this.queue.toArray();
  }

  /** If the signal cannot be listened to, this throws, and the call has not begun. */
  add(call: Call): void {
    const { signal } = call.options;
    if (signal && !this.bySignal.get(signal)?.calls.add(call)) {
      const calls = new Set([call]);
      const listener = addAbortListener(signal, () => failAll([...calls], () => reasonOf(signal)));
      this.bySignal.set(signal, { calls, listener });
    }
    this.size++;
    this.queue.add(call);
  }

  remove(call: Call): void {
    this.size--;
    this.queue.remove(call);
    const { signal } = call.options;
    if (!signal) return;
    const { calls, listener } = this.bySignal.get(signal)!;
    calls.delete(call);
    if (calls.size > 0) return;
    this.bySignal.delete(signal);
    this.callbacks.run("A call's signal", () => listener[Symbol.dispose]());
  }
}

/** Stops all before it resumes any. Otherwise the end of one would bring the next to the front of its queue, or hand it a lock. */
export function failAll(calls: readonly Call[], errorFor: (key: string) => unknown): void {
  for (const call of calls) call.stop(errorFor(call.currentKey));
  for (const call of calls) call.proceed();
}

/** A signal is only known by its shape. One that throws has aborted, and fails its own call alone. */
export function isAborted(signal: AbortSignal | undefined): boolean {
  try {
    return signal?.aborted === true;
  } catch {
    return true;
  }
}

export function reasonOf(signal: AbortSignal): unknown {
  try {
    return signal.aborted ? signal.reason : new Error('The signal has aborted');
  } catch (error) {
    return error;
  }
}
