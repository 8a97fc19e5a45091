import { LockUsageError } from '../common/errors.js';
import { RULES } from '../common/mode.js';
import { isStrict, weightOf } from '../common/share.js';
import type { Scheduler } from '../common/timer.js';
import type { Hold } from '../watchdog/hold.js';
import type { StoreError } from '../store/store-error.js';
import { type Caller, Wait } from './waiting/wait.js';
import type { WayIn } from './enclosure.js';
import { HoldEntry, type Nested, type Turn } from './hold-entry.js';
import type { Request } from './observer.js';
import type { CallOptions } from './options.js';

export interface Reenterer extends Caller {
  readonly request: Request;
  readonly fencing: boolean;
  onEntered(entry: HoldEntry): void;
}

/** A call on its way into a hold that its caller has: it waits its turn, then tells the store. */
export class Reentry extends Wait<Reenterer> implements Nested {
  previous: Nested | undefined = undefined;
  next: Nested | undefined = undefined;
  readonly through: HoldEntry;
  private readonly hold: Hold;
  private readonly options: CallOptions;
  private readonly way: WayIn;
  private waitsOutRemainder = false;
  queued = false;
  private entry: HoldEntry | undefined = undefined;
  private readonly onLoss = (): void => this.fail(this.hold.lostError());

  constructor(caller: Reenterer, way: WayIn, wheel: Scheduler) {
    super(caller, way.entry.hold.claim.key, wheel);
    this.through = way.entry;
    this.hold = way.entry.hold;
    this.options = caller.request.options;
    this.way = way;
  }

  start(): void {
    const { hold, through, options } = this;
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
    const { hold, options } = this;
    // A hold counts `maxHoldTime` from its grant, which for this call is now.
    const age = this.way.afterRelease || this.way.deferred ? this.wheel.now() - hold.grantedAt : 0;
    this.entry = new HoldEntry(
      hold,
      age ? { ...options, maxHoldTime: options.maxHoldTime + age } : options,
      turn,
    );
    this.setQueued(false);
    this.confirm();
  }

  protected override end(): void {
    super.end();
    this.hold.stopListening(this.onLoss);
  }

  protected onDeadline(): void {
    if (this.queued) this.giveUp(true);
    else if (this.waitsOutRemainder) this.confirm();
  }

  protected withdraw(): void {
    this.setQueued(false);
    this.entry?.close(() => {});
  }

  private confirm(): void {
    const { hold, caller } = this;
    if (!this.goesOn() || hold.loss) return;
    // Nobody re-enters what `holdAtLeast` has left.
    const keptUntil = (this.way.afterRelease && hold.keepUntil) || -Infinity;
    if ((this.waitsOutRemainder = keptUntil > this.wheel.now()))
      return this.expired ? this.giveUp(false) : this.watchDeadline(Math.min(keptUntil, caller.deadline));
    hold.prolong(hold.leaseFor(this.options), 'call', (error) => {
      if (!error && !this.over && caller.fencing && !hold.token) hold.fence((error) => this.onAnswer(error));
      else this.onAnswer(error);
    });
  }

  private onAnswer(error: StoreError | undefined): void {
    if (this.over) return;
    if (!error) {
      this.end();
      this.caller.onEntered(this.entry!);
    } else if (!this.failIfFinal(error)) {
      this.retryLater(() => this.confirm(), this.caller.deadline);
    }
  }

  private setQueued(queued: boolean): void {
    if (this.queued === queued) return;
    this.queued = queued;
    if (queued) this.through.turn.queue.add(this);
    else this.through.turn.queue.remove(this);
    if (RULES[this.options.mode].writes) this.hold.countQueuedWrite(queued ? 1 : -1);
  }
}

/** Why the call cannot be nested in the hold, if so. */
export function conflictOf(hold: Hold, options: CallOptions): string | undefined {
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
