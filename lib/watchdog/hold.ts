import { LockLostError } from '../common/errors.js';
import { type LockMode, RULES } from '../common/mode.js';
import { errorOf, type UpdateAnswer } from '../store/answers.js';
import type { Attempt, Claim, Depth, LockStore, Purpose, Reply } from '../store/lock-store.js';
import type { StoreError } from '../store/store-error.js';
import type { ThreadLease, Renewal } from './thread-lease.js';
import { Lease, type Watchdog } from './lease.js';

/** What one call asks of a hold. */
export interface Terms extends Partial<Renewal> {
  readonly mode: LockMode;
  readonly leaseTime: number | undefined;
  readonly maxHoldTime: number;
  readonly holdAtLeast: number;
  readonly name: string | undefined;
}

/** Where a hold lives, and whom it tells of its end. */
export interface HoldContext extends Watchdog {
  readonly store: LockStore;
  readonly settings: Renewal;
  readonly backgroundRenewer: { cover(claim: Claim): ThreadLease };
  /** Its last entry has closed. `done` is called once the store has answered, or failed to. */
  release(hold: Hold, done: () => void): void;
  onLoss(hold: Hold, isNews: boolean): void;
  onRenewalFailed(hold: Hold, error: StoreError): void;
}

/** A run of holds through which one process has had a key without a break. */
export interface Streak {
  readonly since: number;
  readonly holds: number;
}

/** One owner's hold on one key, from the grant until its last entry closes. */
export class Hold extends Lease<HoldContext> {
  readonly claim: Claim;
  token: number | undefined = undefined;
  /** Set by `holdAtLeast`: the key stays taken until then. */
  keepUntil: number | undefined = undefined;
  /** The holds before this one, if it was handed over. */
  streak: Streak | undefined = undefined;
  /** Set by a detach alone: what to send in place of the release. */
  declare exit?: (done: () => void) => void;
  /** Set by a resume alone: the owner that it took the key from. */
  declare ticket?: string;
  previous: Hold | undefined = undefined;
  next: Hold | undefined = undefined;
  private writes = 0;
  private reads = 0;
  /** Nested writes that wait their turn. The hold cannot become a read hold before they have had it. */
  private queuedWrites = 0;
  /** The `maxHoldTime` of each open nested entry that has one. */
  private nestedLimits: number[] | undefined = undefined;
  /** The open entries that want renewal, but not just as the outermost does. */
  declare private otherRenewers?: Terms[];
  /** Set only if its last entry was a read in a hold that began as a write. */
  declare private endedAsRead?: true;
  private listeners: Set<() => void> | undefined = undefined;
  private updatesUnderWay = 0;
  private afterUpdates: (() => void) | undefined = undefined;
  /** While the release is under way: who waits for its answer. */
  private afterRelease: (() => void)[] | undefined = undefined;

  /** `terms` are those of the outermost call. */
  constructor(
    context: HoldContext,
    attempt: Attempt,
    readonly grantedAt: number,
    readonly terms: Terms,
  ) {
    super(context, grantedAt, attempt.lease, terms.watchdogTimeout ?? context.settings.watchdogTimeout);
    this.claim = attempt.claim;
  }

  /** False for a read hold, and for a hold of which only nested reads are left. */
  get writable(): boolean {
    return this.writes + this.queuedWrites > 0;
  }

  /** As the store has it now. */
  get mode(): LockMode {
    return this.claim.mode === 'write' && !this.writable ? 'read' : this.claim.mode;
  }

  /** False on a fixed lease. */
  get renewed(): boolean {
    return this.renewers > 0;
  }

  /** The number of open entries. */
  get depth(): number {
    return this.writes + this.reads;
  }

  /** What the store should have. A hold that has ended stays there until its release has run. */
  get storedDepth(): Depth {
    if (this.depth > 0) return { writes: this.writes || Math.min(this.queuedWrites, 1), reads: this.reads };
    return RULES[this.claim.mode].writes && !this.endedAsRead
      ? { writes: 1, reads: 0 }
      : { writes: 0, reads: 1 };
  }

  get limit(): number {
    const { maxHoldTime } = this.terms;
    return this.grantedAt + (this.nestedLimits?.reduce((a, b) => Math.min(a, b), maxHoldTime) ?? maxHoldTime);
  }

  /** An entry that does not say goes by the outermost call, or else by the module. */
  wishOf(terms: Terms, name: keyof Renewal): number {
    return terms[name] ?? this.terms[name] ?? this.context.settings[name];
  }

  /** The lease that an entry begins with. */
  leaseFor(terms: Terms): number {
    return terms.leaseTime ?? Math.max(this.wishOf(terms, 'watchdogTimeout'), terms.holdAtLeast);
  }

  addEntry(terms: Terms): void {
    if (terms.maxHoldTime < this.terms.maxHoldTime) (this.nestedLimits ??= []).push(terms.maxHoldTime);
    this.count(terms, 1);
  }

  /** Calls `done` once the store has answered, or failed to. */
  removeEntry(terms: Terms, done: () => void): void {
    if (terms.maxHoldTime < this.terms.maxHoldTime) {
      this.nestedLimits!.splice(this.nestedLimits!.indexOf(terms.maxHoldTime), 1);
      // The limit may have cut the last renewal too short to reach the next.
      this.renewSoon();
    }
    const { alive } = this;
    const last = this.depth === 1;
    if (last) this.end();
    if (last && this.reads > 0 && RULES[this.claim.mode].writes) this.endedAsRead = true;
    this.count(terms, -1);
    if (last) this.release(done);
    else if (alive) this.sendDepth(done);
    else done();
  }

  countQueuedWrite(by: 1 | -1): void {
    this.queuedWrites += by;
    if (!this.writable && this.alive) this.sendDepth(() => {});
  }

  /** Keeps the key taken until then, whenever the hold ends, within the outermost `maxHoldTime`. */
  keep(until: number): void {
    this.keepUntil = Math.max(this.keepUntil ?? 0, Math.min(until, this.grantedAt + this.terms.maxHoldTime));
  }

  /** Draws a token for a hold that was granted without one. */
  fence(done: (error?: StoreError) => void): void {
    this.context.store.fence(this.claim, (answer) => {
      if (answer.type === 'granted') this.token ??= answer.token;
      // A hold that has become a read hold meanwhile has no write to draw a token for.
      else if (answer.type === 'not-held' && this.writable && this.leased) this.onMissing();
      done(errorOf(answer));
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

  get maxBlockTime(): number {
    return this.renewers > 0 ? this.most('maxBlockTime') : 0;
  }

  protected send(lease: number, purpose: Purpose, reply: Reply<UpdateAnswer>): void {
    this.updatesUnderWay++;
    this.context.store.update(this.claim, this.storedDepth, lease, purpose, (answer) => {
      this.onUpdateOver();
      reply(answer);
    });
  }

  protected onRenewalFailed(error: StoreError): void {
    this.context.onRenewalFailed(this, error);
  }

  protected onLoss(isNews: boolean): void {
    this.context.onLoss(this, isNews);
    if (isNews) for (const listener of [...(this.listeners ?? [])]) listener();
  }

  // If this fails, the next renewal or the release puts the count right.
  private sendDepth(done: () => void): void {
    this.prolong(0, 'call', (error) => {
      // Once the release is out, only its answer tells a loss from the release itself.
      if (!error && this.afterRelease) this.afterRelease.push(done);
      else done();
    });
  }

  private onUpdateOver(): void {
    if (--this.updatesUnderWay === 0) this.afterUpdates?.();
  }

  private release(done: () => void): void {
    if (this.threadLease && this.keepUntil !== undefined) {
      this.updatesUnderWay++;
      this.threadLease.afterRenewal(() => this.onUpdateOver());
    }
    if (this.updatesUnderWay === 0) return this.context.release(this, done);
    const send = (): void =>
      this.context.release(this, () => {
        for (const next of this.afterRelease!) next();
        this.afterRelease = undefined;
      });
    this.afterRelease = [done];
    // A renewal that overtook the release would stretch what `holdAtLeast` leaves to a whole lease.
    if (this.keepUntil === undefined) send();
    else this.afterUpdates = send;
  }

  private count(terms: Terms, by: 1 | -1): void {
    if (RULES[terms.mode].writes) this.writes += by;
    else this.reads += by;
    if (terms.leaseTime === undefined) this.countRenewer(terms, by);
    if (!this.threadLease && !this.ended && this.maxBlockTime > 0)
      this.threadLease = this.context.backgroundRenewer.cover(this.claim);
    this.updateThreadLease();
    this.plan();
  }

  private countRenewer(terms: Terms, by: 1 | -1): void {
    this.renewers += by;
    if (terms === this.terms || (this.terms.leaseTime === undefined && !this.differs(terms))) return;
    const others = (this.otherRenewers ??= []);
    if (by > 0) others.push(terms);
    else others.splice(others.indexOf(terms), 1);
    if (this.renewers > 0) this.renewTo(this.most('watchdogTimeout'));
  }

  private differs(terms: Terms): boolean {
    const differsIn = (name: keyof Renewal): boolean =>
      this.wishOf(terms, name) !== this.wishOf(this.terms, name);
    return differsIn('watchdogTimeout') || differsIn('maxBlockTime');
  }

  /** The outermost call counts even once it has ended, so that no nested one shortens anything. */
  private most(name: keyof Renewal): number {
    const own = this.terms.leaseTime === undefined ? this.wishOf(this.terms, name) : 0;
    return this.otherRenewers?.reduce((most, terms) => Math.max(most, this.wishOf(terms, name)), own) ?? own;
  }
}
