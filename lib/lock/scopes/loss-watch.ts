import { LockLostError } from '../../common/errors.js';
import { type UserCallbacks, outsideCalls } from '../../common/user-callbacks.js';
import { harmsWork, type Hold } from '../../watchdog/hold.js';

/** Finds the first loss among the holds that a scope relies on. */
export class LossWatch {
  readonly holds = new Set<Hold>();
  private lost: Hold | undefined = undefined;
  private working = true;
  private failed = false;
  private controller: AbortController | undefined = undefined;
  private readonly onLoss = (): void => void this.find();

  constructor(private readonly callbacks: UserCallbacks) {}

  get keys(): string[] {
    return [...this.holds].map(({ claim }) => claim.key);
  }

  get signal(): AbortSignal {
    this.controller ??= this.callbacks.guardedController();
    this.find();
    return this.controller.signal;
  }

  add(hold: Hold): void {
    this.holds.add(hold);
    hold.listen(this.onLoss);
    if (hold.loss) this.find();
  }

  find(): Hold | undefined {
    for (const hold of this.holds) {
      if (this.lost) break;
      if (harmsWork(hold, this.working)) this.lost ??= hold;
    }
    const { lost, controller } = this;
    if ((lost || this.failed) && controller?.signal.aborted === false)
      outsideCalls(() => controller.abort(lost?.lostError() ?? new LockLostError('released')));
    return lost;
  }

  /** Work that has `failed` may have left parts running, which the signal tells to stop. */
  endWork(failed: boolean): void {
    this.failed = failed;
    this.find();
    this.working = false;
  }

  stop(): void {
    this.find();
    for (const hold of this.holds) hold.stopListening(this.onLoss);
    this.holds.clear();
  }
}
