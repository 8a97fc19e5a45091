import { now } from '../common/clock.js';
import { LockUsageError } from '../common/errors.js';
import { timerFor } from '../common/timer.js';
import type { StoreError } from '../store/lock-store.js';
import type { Call } from './call.js';
import { toLockError } from './failures.js';
import type { Hold } from './hold.js';
import { Level, type Turn } from './level.js';
import type { CallOptions } from './options.js';
import { Wait } from './wait.js';

const RETRY_DELAY = 50;

/** A call on its way into a hold that its caller has: it waits its turn, then tells the store. */
export class Reentry extends Wait {
  previous: Reentry | undefined = undefined;
  next: Reentry | undefined = undefined;
  private readonly hold: Hold;
  private queued = false;
  private level: Level | undefined = undefined;
  private readonly onLoss = (): void => this.fail(this.hold.lostError());

  constructor(
    call: Call,
    private readonly through: Level,
  ) {
    super(call, through.hold.claim.key);
    this.hold = through.hold;
  }

  start(): void {
    const { hold, through } = this;
    const { options } = this.call;
    if (!hold.alive) return this.onLoss();
    const conflict = conflictOf(hold, options);
    if (conflict) return this.fail(new LockUsageError(conflict, { key: this.key }));

    hold.listen(this.onLoss);
    // While the hold is writable any read may nest a write, so until then reads take turns too.
    if (!hold.writable) return this.begin(undefined);
    const turn = through.turn.take();
    if (turn) return this.begin(turn);
    if (this.call.expired) return this.giveUp();
    this.setQueued(true);
    this.watchDeadline();
  }

  begin(turn: Turn | undefined): void {
    this.level = new Level(this.hold, this.call.options, turn);
    this.setQueued(false);
    this.confirm();
  }

  override finish(): void {
    super.finish();
    this.hold.stopListening(this.onLoss);
  }

  protected onDeadline(): void {
    if (this.queued) this.giveUp();
  }

  protected withdraw(): void {
    this.setQueued(false);
    this.level?.close(() => {});
  }

  private confirm(): void {
    const { hold, call } = this;
    if (this.leaving || hold.loss) return;
    hold.prolong(call.lease, 'call', (error) => {
      if (!error && !this.done && call.fencing && !hold.token) hold.fence((error) => this.onAnswer(error));
      else this.onAnswer(error);
    });
  }

  private onAnswer(error: StoreError | undefined): void {
    const { call } = this;
    if (this.done) return;
    if (!error) {
      this.finish();
      call.onEntered(this.level!, true);
    } else if (error.fault === 'transient' && !call.expired) {
      call.runtime.wheel.schedule(
        timerFor(() => this.confirm()),
        Math.min(now() + RETRY_DELAY, call.deadline),
      );
    } else {
      this.fail(toLockError(error, this.key));
    }
  }

  private setQueued(queued: boolean): void {
    if (this.queued === queued) return;
    this.queued = queued;
    if (queued) this.through.turn.queue.add(this);
    else this.through.turn.queue.remove(this);
    if (this.call.options.mode !== 'read') this.hold.countQueuedWrite(queued ? 1 : -1);
  }
}

function conflictOf(hold: Hold, { mode, permits }: CallOptions): string | undefined {
  const held = hold.claim;
  if ((held.mode === 'semaphore') !== (mode === 'semaphore')) {
    return `a call in mode '${mode}' cannot be nested in a hold in mode '${held.mode}'`;
  }
  if (held.permits !== permits)
    return `permits is ${permits} here, but ${held.permits} in the hold around it`;
  if (mode !== 'read' && !hold.writable) {
    return `a read cannot be upgraded to '${mode}', as it would wait for itself; take the write lock first`;
  }
  return undefined;
}
