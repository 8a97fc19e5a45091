import { Queue } from '../common/queue.js';
import type { Hold } from './hold.js';
import type { CallOptions } from './options.js';
import type { Reentry } from './reentry.js';

/** One call's share in a hold: the outermost call's, or a re-entry's. */
export class Level {
  constructor(
    readonly hold: Hold,
    private readonly options: CallOptions,
    private ownTurn?: Turn,
  ) {
    hold.addLevel(options);
  }

  /** Where the calls nested in this level take turns. */
  get turn(): Turn {
    return (this.ownTurn ??= new Turn(undefined));
  }

  close(done: () => void): void {
    // First, so that a call that waits its turn is counted before this one is not, and keeps the hold.
    this.ownTurn?.leave();
    this.hold.removeLevel(this.options, done);
  }
}

export function closeLevels(levels: readonly Level[], done: () => void): void {
  if (levels.length === 1) return levels[0]!.close(done);
  let left = levels.length;
  if (left === 0) return done();
  for (const level of levels) level.close(() => --left === 0 && done());
}

/**
 * Lets the calls nested in a level in one at a time. A turn lasts until the call that has it and everything that
 * re-entered through that call have ended.
 */
export class Turn {
  readonly queue = new Queue<Reentry>();
  private levelOpen = true;
  private taken = false;

  constructor(private readonly parent: Turn | undefined) {}

  /** The turn for the calls nested in the taker, or undefined if the taker has to queue. */
  take(): Turn | undefined {
    if (this.taken) return undefined;
    this.taken = true;
    return new Turn(this);
  }

  leave(): void {
    this.levelOpen = false;
    Turn.passOn(this);
  }

  private static passOn(from: Turn): void {
    for (let turn = from; !turn.levelOpen && !turn.taken && turn.parent; turn = turn.parent) {
      const next = turn.parent.queue.first;
      if (next) return next.begin(new Turn(turn.parent));
      turn.parent.taken = false;
    }
  }
}
