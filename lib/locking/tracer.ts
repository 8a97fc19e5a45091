import type { LockLostReason } from '../common/errors.js';
import type { CallOptions } from './options.js';

/** Follows one call. Unlike an event listener, it can put the work in a context of its own. */
export interface Trace {
  waited(outcome: 'acquired' | 'busy' | 'skipped' | 'failed', error?: unknown): void;
  wrap<T>(work: () => T): () => T;
  /** The lock was released or lost. It may be called again, and only the first call counts. */
  ended(loss: LockLostReason | undefined): void;
}

export type Tracer = (options: CallOptions) => Trace;
