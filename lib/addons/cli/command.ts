import type { Engine } from '../../engine.js';

export const PROGRAM = 'nestjs-distributed-lock';

export const EXIT = { done: 0, no: 1, usage: 2, unavailable: 3 } as const;

/** Its message never repeats an argument, as a typing mistake can put a password in any of them. */
export class UsageError extends Error {}

/** What a command runs with. A command resolves to its exit code. */
export interface Session {
  readonly engine: Engine;
  /** What the engine would have logged as warnings. */
  readonly warnings: readonly string[];
  readonly redis: string;
  /** The key or the prefix after the command's name. Empty if there is none. */
  readonly operand: string;
  readonly json?: boolean;
  readonly owner?: string;
  readonly yes?: boolean;
}
