import { LockLostError } from '../common/errors.js';
import { type Duration, OptionReader } from '../common/option-reader.js';
import { printAs } from '../common/printed.js';
import { outsideCalls } from '../common/user-callbacks.js';
import { harmsWork, type Hold } from '../watchdog/hold.js';
import type { LockContext } from './call.js';
import { currentFrame, type Frame, frameFor, runInFrame } from './context.js';
import { closeEntries, type HoldEntry, prolongAll } from './hold-entry.js';
import type { Keys } from './keys.js';
import { assertWork, Lock, summaryOf, type WorkLock } from './lock.js';
import type { Request } from './observer.js';
import { parentOf, warnIfOutlived } from './reentry.js';
import { runLocked } from './run.js';
import type { OpenScope } from './scopes/open-scope.js';
import type { ScopedCall } from './scopes/scoped-call.js';
import { warnIfInTransaction } from './scopes/transaction-check.js';
import { shownKey, writtenKeys } from './spellings.js';
import { detach } from './tickets/detach.js';

/** How many streams keep each hold, for the message of a call that one of them refuses. */
export const openStreams = new WeakMap<Hold, number>();

/** What one successful call holds: an entry on each of its keys. */
export class HeldLock extends Lock implements WorkLock {
  readonly keys: Keys;
  /** Set only where they are true, so that other locks stay small. */
  declare streaming?: true;
  declare detached?: true;
  private state: 'open' | 'closing' | 'closed' = 'open';
  private closing: Promise<void> | undefined = undefined;
  private controller: AbortController | undefined = undefined;
  /** The hold that was lost while this lock was on it. */
  private lostHold: Hold | undefined = undefined;
  private onLoss: (() => void) | undefined = undefined;
  /** While its work runs inside other work on the same hold. */
  private parent: Frame | undefined = undefined;

  constructor(
    readonly context: LockContext,
    readonly request: Request,
    readonly entries: readonly HoldEntry[],
    private readonly grantedAt: number,
    readonly reentered: boolean,
    private readonly scopes: ScopedCall | undefined,
  ) {
    super();
    this.keys = writtenKeys(request);
  }

  get keeper(): OpenScope | undefined {
    return this.scopes?.keeper;
  }

  get key(): string {
    return this.keys[0];
  }

  get owner(): string {
    return this.entryOf(this.key)!.hold.claim.owner;
  }

  get open(): boolean {
    return this.state === 'open';
  }

  get held(): boolean {
    return this.open && !this.findLoss();
  }

  get signal(): AbortSignal {
    const { signal } = this.ownController();
    if (this.findLoss()) this.abort(this.lostError());
    else if (this.state !== 'closed') this.listenForLoss();
    return signal;
  }

  get fencingToken(): number | undefined {
    return this.tokenOf(this.key);
  }

  get fencingTokens(): ReadonlyMap<string, number> {
    const tokens = this.keys.map((key) => [key, this.tokenOf(key)] as const);
    return new Map(tokens.filter((pair): pair is [string, number] => pair[1] !== undefined));
  }

  entryOf(key: string): HoldEntry | undefined {
    return this.entries[this.request.keys.indexOf(key)];
  }

  asWritten(key: string): string | undefined {
    return this.entryOf(key) && shownKey(key, this.request.options);
  }

  assertHeld(): void {
    if (!this.held) throw this.lostError();
  }

  async extend(duration: Duration): Promise<void> {
    const read = new OptionReader({ duration }, ['duration'], { key: this.key });
    const lease = read.duration('duration', { min: 1 }) ?? read.fail('extend needs a duration');
    this.assertHeld();
    const failure = await new Promise<Error | undefined>((done) =>
      prolongAll(this.entries, () => lease, done),
    );
    this.assertHeld();
    if (failure) throw failure;
  }

  async run<T>(work: (lock: Lock) => T): Promise<Awaited<T>> {
    assertWork(work, this.key);
    return await runLocked(this, work, { leave: async () => this.leaveParent() });
  }

  async release(): Promise<void> {
    if (!this.open) return;
    await this.close();
    this.assertNotLost();
  }

  override detach(duration: Duration): Promise<string> {
    return detach(this.context, this, duration);
  }

  /** Tells the observers of the grant, and later of a loss. */
  announce(waitTime: number): void {
    const { request, owner, reentered } = this;
    this.context.observer.on({ type: 'acquired', request, owner, waitTime, reentered });
    this.listenForLoss();
  }

  /** Calls `work` with this lock in its context. */
  enter<T>(work: (lock: Lock) => T, baggage?: unknown): T {
    this.assertHeld();
    const { observer } = this.context;
    const call = (): T => work(this);
    const frame = frameFor(this, baggage);
    frame.scope?.relyOn(this.entries, frame.branch);
    if (frame.outer) this.parent = parentOf(this.request, this.entries, frame);
    return (frame.work = runInFrame(frame, observer.watchesCalls ? observer.wrap(this.request, call) : call));
  }

  /** Releases, and never rejects. */
  close(): Promise<void> {
    // A loss listener that closes the lock gets in here first.
    this.findLoss();
    if (!this.open) return this.closing ?? Promise.resolve().then(() => this.closing);
    this.state = 'closing';
    this.leaveParent();
    const holdTime = this.context.wheel.now() - this.grantedAt;
    this.scopes?.onClosing();
    if (!this.reentered && !this.keeper && !currentFrame()?.scope?.inTransaction)
      warnIfInTransaction(this.context, this.request.options.name, this.key);
    return (this.closing = new Promise((resolve) =>
      closeEntries(this.entries, () => {
        this.afterClose(holdTime);
        resolve();
      }),
    ));
  }

  assertNotLost(result?: unknown): void {
    if (this.findLoss()) throw this.lostError(result);
  }

  /** Tells the work to stop, without giving up the lock. */
  abort(reason: unknown): void {
    outsideCalls(() => this.ownController().abort(reason));
  }

  /** From the counter of the usual spelling, which all spellings share. */
  private tokenOf(key: string): number | undefined {
    const { spellings } = this.request.options;
    const usual = spellings && [...spellings].findLast(([, written]) => written === key)?.[0];
    return this.entryOf(usual ?? key)!.hold.token;
  }

  private leaveParent(): void {
    // A stream is meant to outlive the work that returned it.
    if (this.parent && !this.streaming)
      warnIfOutlived(this.request, this.parent, this.context.callbacks.once);
    this.parent = undefined;
  }

  private ownController(): AbortController {
    return (this.controller ??= this.context.callbacks.guardedController());
  }

  private afterClose(holdTime: number): void {
    const { reentered, context, keeper } = this;
    const lost = this.findLoss();
    this.state = 'closed';
    if (this.onLoss) for (const { hold } of this.entries) hold.stopListening(this.onLoss);
    if (!context.observer.watchesCalls) return;
    if (lost || reentered || !keeper) return this.announceEnd(lost, holdTime);
    // Observers hear of the release when it happens.
    keeper.afterRelease(() =>
      this.announceEnd(
        this.entries.find(({ hold }) => hold.loss)?.hold,
        context.wheel.now() - this.grantedAt,
      ),
    );
  }

  private announceEnd(lost: Hold | undefined, holdTime: number): void {
    const { request, reentered, context } = this;
    if (lost) return context.observer.on({ type: 'interrupted', request, reason: lost.loss! });
    const moment = { type: 'released', request, owner: this.owner, holdTime, reentered } as const;
    context.observer.on(this.detached ? { ...moment, detached: true } : moment);
  }

  private findLoss(): Hold | undefined {
    if (this.lostHold || this.state === 'closed') return this.lostHold;
    // Read first, as a hold that finds its time up runs listeners, which may close this lock.
    const working = this.open;
    for (const { hold } of this.entries) if (harmsWork(hold, working)) return (this.lostHold ??= hold);
    return undefined;
  }

  private lostError(result?: unknown): LockLostError {
    if (!this.lostHold) return new LockLostError('released', { key: this.key });
    const { loss, claim, failure, forced } = this.lostHold;
    return new LockLostError(loss!, {
      key: shownKey(claim.key, this.request.options),
      cause: failure,
      result,
      forced,
    });
  }

  private listenForLoss(): void {
    if (this.onLoss) return;
    this.onLoss = () => {
      const { observer } = this.context;
      const reason = this.findLoss()?.loss;
      if (reason && observer.watchesCalls)
        observer.on({ type: 'interrupted', request: this.request, reason });
      if (reason && this.controller) this.abort(this.lostError());
    };
    for (const { hold } of this.entries) hold.listen(this.onLoss);
  }
}

printAs(HeldLock, summaryOf);
