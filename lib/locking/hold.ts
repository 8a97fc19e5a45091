import { LockLostError, type LockLostReason } from '../common/errors.js';
import type { Answer, Attempt, Claim, Purpose, StoreError } from '../store/lock-store.js';
import { Lease } from '../watchdog/lease.js';
import type { CallOptions } from './options.js';
import type { Runtime } from './runtime.js';

/** One owner's hold on one key, from the grant until its last level closes. */
export class Hold extends Lease<Runtime> {
  readonly claim: Claim;
  token: number | undefined = undefined;
  /** The key stays taken until then, for `holdAtLeast`. */
  keepUntil = 0;
  /** The run of hand-overs inside this process that led to this hold. */
  streak: { readonly since: number; count: number } | undefined = undefined;
  previous: Hold | undefined = undefined;
  next: Hold | undefined = undefined;
  private writes = 0;
  private reads = 0;
  /** Nested writes that wait their turn. The hold cannot become a read hold before they have had it. */
  private queuedWrites = 0;
  /** The `maxHoldTime` of each open nested level that has one. */
  private nestedLimits: number[] | undefined = undefined;
  private listeners: Set<() => void> | undefined = undefined;
  private updatesUnderWay = 0;
  private afterUpdates: (() => void) | undefined = undefined;
  /** While the release is under way: who waits for its answer. */
  private afterRelease: (() => void)[] | undefined = undefined;

  /** `options` are those of the outermost call. */
  constructor(
    runtime: Runtime,
    attempt: Attempt,
    readonly grantedAt: number,
    private readonly options: CallOptions,
  ) {
    super(runtime, grantedAt, attempt.lease);
    this.claim = attempt.claim;
  }

  /** False for a read hold, and for a hold of which only nested reads are left. */
  get writable(): boolean {
    return this.writes + this.queuedWrites > 0;
  }

  protected get limit(): number {
    return (
      this.grantedAt +
      (this.nestedLimits?.reduce((a, b) => Math.min(a, b), this.options.maxHoldTime) ??
        this.options.maxHoldTime)
    );
  }

  addLevel(options: CallOptions): void {
    if (options.maxHoldTime < this.options.maxHoldTime) (this.nestedLimits ??= []).push(options.maxHoldTime);
    this.count(options, 1);
  }

  /** Calls `done` once the store has answered, or failed to. */
  removeLevel(options: CallOptions, done: () => void): void {
    if (options.maxHoldTime < this.options.maxHoldTime) {
      this.nestedLimits!.splice(this.nestedLimits!.indexOf(options.maxHoldTime), 1);
      // The limit may have cut the last renewal too short to reach the next.
      this.renewSoon();
    }
    const { alive } = this;
    const last = this.writes + this.reads === 1;
    if (last) this.end();
    this.count(options, -1);
    if (last) this.release(done);
    else if (alive) this.sendDepth(done);
    else done();
  }

  countQueuedWrite(by: 1 | -1): void {
    this.queuedWrites += by;
    if (!this.writable && this.alive) this.sendDepth(() => {});
  }

  /** Draws a token for a hold that was granted without one. */
  fence(done: (error?: StoreError) => void): void {
    this.runtime.store.fence(this.claim, (error, token) => {
      if (!error && token > 0) this.token ??= token;
      // A hold that has become a read hold meanwhile has no write to draw a token for.
      else if (!error && this.writable && this.alive) this.lose('removed');
      done(error);
    });
  }

  listen(onLoss: () => void): void {
    (this.listeners ??= new Set()).add(onLoss);
  }

  stopListening(onLoss: () => void): void {
    this.listeners?.delete(onLoss);
  }

  lostError(result?: unknown): LockLostError {
    return new LockLostError(this.loss!, { key: this.claim.key, cause: this.failure, result });
  }

  protected send(lease: number, purpose: Purpose, answer: Answer): void {
    const depth = { writes: this.writes || Math.min(this.queuedWrites, 1), reads: this.reads };
    this.updatesUnderWay++;
    this.runtime.store.update(this.claim, depth, lease, purpose, (error, held, repeated) => {
      if (--this.updatesUnderWay === 0) this.afterUpdates?.();
      answer(error, held, repeated);
    });
  }

  protected onRenewalFailed(error: StoreError): void {
    const { events } = this.runtime;
    const { key, owner } = this.claim;
    if (events.observed) events.emit([key], this.options, { type: 'renewal-failed', owner, error });
  }

  protected onLost(reason: LockLostReason): void {
    const { holds, lines, losses, events } = this.runtime;
    const { key, owner } = this.claim;
    holds.remove(this);
    losses.add(this);
    if (events.observed) events.emit([key], this.options, { type: 'lost', owner, reason });
    lines.exclusive(key)?.wake();
    for (const listener of [...(this.listeners ?? [])]) listener();
  }

  // If this fails, the next renewal or the release puts the count right.
  private sendDepth(done: () => void): void {
    this.prolong(0, 'call', (error) => {
      // Once the release is out, only its answer tells a loss from the release itself.
      if (!error && this.afterRelease) this.afterRelease.push(done);
      else done();
    });
  }

  private release(done: () => void): void {
    const { releaser } = this.runtime;
    if (this.updatesUnderWay === 0) return releaser.release(this, done);
    const send = (): void =>
      releaser.release(this, () => {
        for (const next of this.afterRelease!) next();
        this.afterRelease = undefined;
      });
    this.afterRelease = [done];
    // A renewal that overtook the release would stretch what `holdAtLeast` leaves to a whole lease.
    if (this.keepUntil > 0) this.afterUpdates = send;
    else send();
  }

  private count({ mode, leaseTime }: CallOptions, by: 1 | -1): void {
    if (mode === 'read') this.reads += by;
    else this.writes += by;
    if (leaseTime === undefined) this.changeRenewers(by);
    this.plan();
  }
}
