import { LockUsageError } from '../common/errors.js';
import { RULES } from '../common/mode.js';
import { isStrict, weightOf } from '../common/share.js';
import type { Scheduler } from '../common/timer.js';
import type { Hold } from '../holding/hold.js';
import type { StoreError } from '../store/store-error.js';
import { type Caller, Wait } from '../waiting/wait.js';
import { Level, type Nested, type Turn } from './level.js';
import type { CallOptions } from './options.js';

export interface Reenterer extends Caller {
  readonly options: CallOptions;
  readonly fencing: boolean;
  onEntered(level: Level): void;
}

/** A call on its way into a hold that its caller has: it waits its turn, then tells the store. */
export class Reentry extends Wait<Reenterer> implements Nested {
  previous: Nested | undefined = undefined;
  next: Nested | undefined = undefined;
  private readonly hold: Hold;
  queued = false;
  private level: Level | undefined = undefined;
  private readonly onLoss = (): void => this.fail(this.hold.lostError());

  constructor(
    caller: Reenterer,
    readonly through: Level,
    wheel: Scheduler,
  ) {
    super(caller, through.hold.claim.key, wheel);
    this.hold = through.hold;
  }

  start(): void {
    const { hold, through } = this;
    const { options } = this.caller;
    if (!hold.alive) return this.onLoss();
    const conflict = conflictOf(hold, options);
    if (conflict) return this.fail(new LockUsageError(conflict, { key: this.key }));

    hold.listen(this.onLoss);
    // While the hold is writable any read may nest a write, so until then reads take turns too.
    if (!hold.writable) return this.begin(undefined);
    const turn = through.turn.take();
    if (turn) return this.begin(turn);
    if (this.expired) return this.giveUp(true);
    this.setQueued(true);
    this.watchDeadline();
  }

  begin(turn: Turn | undefined): void {
    this.level = new Level(this.hold, this.caller.options, turn);
    this.setQueued(false);
    this.confirm();
  }

  protected override end(): void {
    super.end();
    this.hold.stopListening(this.onLoss);
  }

  protected onDeadline(): void {
    if (this.queued) this.giveUp(true);
  }

  protected withdraw(): void {
    this.setQueued(false);
    this.level?.close(() => {});
  }

  private confirm(): void {
    const { hold, caller } = this;
    if (!this.goesOn() || hold.loss) return;
    hold.prolong(hold.leaseFor(caller.options), 'call', (error) => {
      if (!error && !this.over && caller.fencing && !hold.token) hold.fence((error) => this.onAnswer(error));
      else this.onAnswer(error);
    });
  }

  private onAnswer(error: StoreError | undefined): void {
    if (this.over) return;
    if (!error) {
      this.end();
      this.caller.onEntered(this.level!);
    } else if (!this.failIfFinal(error)) {
      this.retryLater(() => this.confirm(), this.caller.deadline);
    }
  }

  private setQueued(queued: boolean): void {
    if (this.queued === queued) return;
    this.queued = queued;
    if (queued) this.through.turn.queue.add(this);
    else this.through.turn.queue.remove(this);
    if (RULES[this.caller.options.mode].writes) this.hold.countQueuedWrite(queued ? 1 : -1);
  }
}

function conflictOf(hold: Hold, options: CallOptions): string | undefined {
  const { mode, permits } = options;
  const held = hold.claim;
  if (RULES[held.mode].counted !== RULES[mode].counted) {
    return `a call in mode '${mode}' cannot be nested in a hold in mode '${held.mode}'`;
  }
  if (held.permits !== permits && (isStrict(held) || isStrict(options)))
    return `permits is ${permits} here, but ${held.permits} in the hold around it`;
  if (isStrict(options) && !isStrict(held))
    return 'the hold around it has strictPermits: false, so this call needs that too';
  if (weightOf(options) > weightOf(held))
    return `weight is ${weightOf(options)} here, but only ${weightOf(held)} in the hold around it; take the most first`;
  if (RULES[mode].writes && !hold.writable) {
    return `a read cannot be upgraded to '${mode}', as it would wait for itself; take the write lock first`;
  }
  return undefined;
}
