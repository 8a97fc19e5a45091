import { addAbortListener } from 'node:events';
import type { UserCallbacks } from '../common/user-callbacks.js';
import { type Linked, Queue } from '../common/queue.js';
import { Wait } from './waiting/wait.js';
import type { Keys } from './keys.js';

export interface PendingCall extends Linked<PendingCall> {
  readonly keys: Keys;
  readonly outageWaitTime: number;
  readonly signal: AbortSignal | undefined;
  /** For its current key. */
  readonly wait: Wait | undefined;
  readonly insideLiveHold: boolean;
  hurry(): void;
}

/** The calls that have no answer yet, so that a signal or the shutdown can end them. */
export class Calls {
  size = 0;
  /** `draining`: no wait outlasts `shutdownTimeout`. `closing`: only calls inside a live hold get in. */
  phase: 'running' | 'draining' | 'closing' | 'closed' = 'running';
  private readonly queue = new Queue<PendingCall>();
  // One listener per signal: an EventTarget gets slow with many, and warns of a leak.
  private readonly bySignal = new Map<AbortSignal, { calls: Set<PendingCall>; listener: Disposable }>();

  constructor(private readonly callbacks: UserCallbacks) {}

  /** The oldest. */
  get first(): PendingCall | undefined {
    return this.queue.first;
  }

  all(): PendingCall[] {
    return this.queue.toArray();
  }

  /** If the signal cannot be listened to, this throws, and the call has not begun. */
  add(call: PendingCall): void {
    const { signal } = call;
    if (signal && !this.bySignal.get(signal)?.calls.add(call)) {
      const calls = new Set([call]);
      const listener = addAbortListener(signal, () => failAll([...calls], () => reasonOf(signal)));
      this.bySignal.set(signal, { calls, listener });
    }
    this.size++;
    this.queue.add(call);
  }

  remove(call: PendingCall): void {
    this.size--;
    this.queue.remove(call);
    const { signal } = call;
    if (!signal) return;
    const { calls, listener } = this.bySignal.get(signal)!;
    calls.delete(call);
    if (calls.size > 0) return;
    this.bySignal.delete(signal);
    this.callbacks.run("A call's signal", () => listener[Symbol.dispose]());
  }
}

export function failAll(calls: PendingCall[], errorFor: (key: string) => unknown): void {
  Wait.failAll(
    calls.flatMap(({ wait }) => wait ?? []),
    errorFor,
  );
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
