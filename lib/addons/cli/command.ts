import type { Engine } from '../../engine.js';

/** What the user has asked for. */
export interface Invocation {
  readonly redis: string;
  readonly prefix: string | undefined;
  readonly json: boolean;
  /** The key or the prefix behind the command's name. Empty if there is none. */
  readonly operand: string;
  readonly owner: string | undefined;
  readonly yes: boolean;
}

export interface Session extends Invocation {
  readonly engine: Engine;
  /** What the engine would have logged as warnings. */
  readonly warnings: readonly string[];
}

export interface Command {
  readonly name: string;
  readonly operand?: '<key>' | '[prefix]';
  readonly summary: string;
  /** The rest of its help. */
  readonly details: string;
  /** Those that it takes besides the common ones. */
  readonly options?: readonly ('owner' | 'yes')[];
  /** What exit code 1 says, if it has that. */
  readonly no?: string;
  /** Resolves to the exit code. */
  run(session: Session): Promise<number>;
}
