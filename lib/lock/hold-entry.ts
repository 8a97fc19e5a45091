import { type Linked, Queue } from '../common/queue.js';
import type { Hold, Terms } from '../watchdog/hold.js';

/** A nested call that waits its turn. */
export interface Nested extends Linked<Nested> {
  begin(turn: Turn): void;
}

/** A call that waits for the end of all the code around it. It says whether it takes the turn. */
export type Deferred = (turn: Turn) => boolean;

/** One call's part in a hold: the outermost call's, or a re-entry's. Redis's hold count is the number of these. */
export class HoldEntry {
  constructor(
    readonly hold: Hold,
    private readonly terms: Terms,
    private ownTurn?: Turn,
  ) {
    hold.addEntry(terms);
  }

  /** Where the calls nested in this entry take turns. */
  get turn(): Turn {
    return (this.ownTurn ??= new Turn(undefined));
  }

  /** Puts a new entry around this one, whose work has not begun. It takes over this one's turn. */
  enclose(terms: Terms): HoldEntry {
    const outer = new HoldEntry(this.hold, terms, this.ownTurn);
    this.ownTurn = outer.turn.take();
    return outer;
  }

  isWithin(other: HoldEntry): boolean {
    return this.turn.isWithin(other.turn);
  }

  close(done: () => void): void {
    // First, so that a call that waits its turn is counted before this one is not, and keeps the hold.
    this.ownTurn?.leave();
    this.hold.removeEntry(this.terms, done);
  }
}

export function closeEntries(entries: readonly HoldEntry[], done: () => void): void {
  if (entries.length === 1) return entries[0]!.close(done);
  let left = entries.length;
  if (left === 0) return done();
  for (const entry of entries) entry.close(() => --left === 0 && done());
}

/** Calls `done` with the first error, if there was one. */
export function prolongAll(
  entries: readonly HoldEntry[],
  leaseOf: (hold: Hold) => number,
  done: (error?: Error) => void,
): void {
  let left = entries.length;
  let failure: Error | undefined;
  for (const { hold } of entries) {
    hold.prolong(leaseOf(hold), 'call', (error) => {
      failure ??= error?.toLockError(hold.claim.key);
      if (--left === 0) done(failure);
    });
  }
}

/**
 * Lets the calls nested in an entry in one at a time. A turn lasts until the call that has it and everything that
 * re-entered through that call have ended.
 */
export class Turn {
  readonly queue = new Queue<Nested>();
  private entryOpen = true;
  private taken = false;
  private deferred: Set<Deferred> | undefined = undefined;
  private readonly root: Turn;

  constructor(private readonly parent: Turn | undefined) {
    this.root = parent?.root ?? this;
  }

  get outermost(): boolean {
    return this.root === this;
  }

  defer(call: Deferred): void {
    (this.root.deferred ??= new Set()).add(call);
  }

  cancel(call: Deferred): void {
    this.root.deferred?.delete(call);
  }

  /** The turn for the calls nested in the taker, or undefined if the taker has to queue. */
  take(): Turn | undefined {
    if (this.taken) return undefined;
    this.taken = true;
    return new Turn(this);
  }

  isWithin(other: Turn): boolean {
    for (let turn = this.parent; turn; turn = turn.parent) if (turn === other) return true;
    return false;
  }

  leave(): void {
    this.entryOpen = false;
    Turn.passOn(this);
  }

  private static passOn(from: Turn): void {
    for (let turn = from; !turn.entryOpen && !turn.taken; turn = turn.parent) {
      if (!turn.parent) return turn.passToDeferred();
      const next = turn.parent.queue.first;
      if (next) return next.begin(new Turn(turn.parent));
      turn.parent.taken = false;
    }
  }

  private passToDeferred(): void {
    for (const call of this.deferred ?? []) {
      this.deferred!.delete(call);
      if ((this.taken = call(new Turn(this)))) return;
    }
  }
}
