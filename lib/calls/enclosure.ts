import type { Level } from './level.js';
import type { Request } from './observer.js';
import type { TransactionContext } from './transaction-check.js';

/** The one seam to scopes: what a call finds in its frame, if there is a scope around it. */
export interface Enclosure {
  /** False once the scope's work has ended. */
  readonly active: boolean;
  /** Undefined once it has. */
  readonly keeper: Keeper | undefined;
  /** Undefined once the scope has ended. `context` is the same object for all calls of one service. */
  enrol(call: Applicant, request: Request, context: TransactionContext): Enrolment | undefined;
  /** Work under the scope relies on these levels, wherever they were taken. */
  relyOn(levels: readonly Level[]): void;
}

export interface Applicant {
  /** The scope has got one of their keys meanwhile, so these calls have to start again and re-enter. */
  overtake(others: readonly this[]): void;
}

/** One call's dealings with its scope. */
export interface Enrolment {
  /** The scope has locks, and may need more to finish. */
  readonly holding: boolean;
  /** What the scope keeps so far. */
  levels(): Iterable<Level>;
  /** The level through which to re-enter `key`, given that of the nearest lock around the call. */
  wayInto(key: string, around: Level | undefined): Level | undefined;
  /** The call has its keys. Gives what now keeps them, if anything does. */
  granted(levels: readonly Level[], reentered: boolean): Keeper | undefined;
  /** The call has failed. */
  withdraw(): void;
}

export interface Keeper {
  readonly open: boolean;
  afterRelease(callback: () => void): void;
}
