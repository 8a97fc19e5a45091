import { LockLostError } from '../common/errors.js';
import { type LockMode, RULES } from '../common/mode.js';
import {
  errorOf,
  EVICTED,
  HANDED_OVER,
  NOT_HELD,
  type ReleaseAnswer,
  type UpdateAnswer,
} from '../store/answers.js';
import type { Attempt, Claim, Depth, Purpose, Reply } from '../store/lock-store.js';
import type { StoreError } from '../store/store-error.js';
import type { Holds } from './holds.js';
import type { Renewal } from './thread-lease.js';
import { Lease } from './lease.js';

/** What one call asks of a hold. */
export interface Terms extends Partial<Renewal> {
  readonly mode: LockMode;
  readonly leaseTime: number | undefined;
  readonly maxHoldTime: number;
  readonly holdAtLeast: number;
  readonly name: string | undefined;
  /** `Class.method`, where a decorator takes the lock. */
  readonly method?: string;
}

/** The hand-overs by which one process has kept a key without a break. */
export interface Streak {
  readonly since: number;
  readonly holds: number;
}

/** What `detach` does in place of a release. */
export interface Exit {
  send(done: () => void): void;
  /** The hold has ended in a state in which nothing can be sent for it. */
  cancel(why: string): void;
}

/** One owner's hold on one key, from the grant until its last entry closes. */
export class Hold extends Lease {
  claim: Claim;
  token: number | undefined = undefined;
  /** Set by `holdAtLeast`: the key stays taken until then. */
  keepUntil: number | undefined = undefined;
  /** The holds before this one, if it was handed over. */
  streak: Streak | undefined = undefined;
  /** Set only by `detach`. */
  declare exit?: Exit;
  /** Set only by `resume`: the ticket's owner, from which it took the key. */
  declare ticket?: string;
  /** Set only if an operator is known to have freed it. */
  declare forced?: true;
  previous: Hold | undefined = undefined;
  next: Hold | undefined = undefined;
  private writes = 0;
  private reads = 0;
  /** Nested writes that wait their turn. The hold cannot become a read hold before they have had it. */
  private queuedWrites = 0;
  /** The `maxHoldTime` of each open nested entry that has one. */
  private nestedLimits: number[] | undefined = undefined;
  /** The open entries that want renewal on other terms than the outermost call. */
  declare private otherRenewers?: Terms[];
  /** Set only if its last entry was a read in a hold that began as a write. */
  declare private endedAsRead?: true;
  /** Set only if the store did not have the lock that was passed on to it. */
  declare private wasMissing?: true;
  private listeners: Set<() => void> | undefined = undefined;
  private updatesUnderWay = 0;
  private afterUpdates: (() => void) | undefined = undefined;
  /** While the release is under way: who waits for its answer. */
  private afterRelease: (() => void)[] | undefined = undefined;

  /** `terms` are those of the outermost call. */
  constructor(
    holds: Holds,
    attempt: Attempt,
    readonly grantedAt: number,
    readonly terms: Terms,
    leasedAt: number,
  ) {
    super(holds, leasedAt, attempt.lease, terms.watchdogTimeout ?? holds.settings.watchdogTimeout);
    this.claim = attempt.claim;
  }

  /** False for a read hold, and for a hold of which only nested reads are left. */
  get writable(): boolean {
    return this.writes + this.queuedWrites > 0;
  }

  /** Its present mode: a write hold of which only nested reads are left is a read hold. */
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

  /** An entry's option, which defaults to the outermost call's, and then to the module's. */
  wishOf(terms: Terms, name: keyof Renewal): number {
    return terms[name] ?? this.terms[name] ?? this.holds.settings[name];
  }

  /** The lease that an entry begins with. */
  leaseFor(terms: Terms): number {
    return terms.leaseTime ?? Math.max(this.wishOf(terms, 'watchdogTimeout'), terms.holdAtLeast);
  }

  /** Whether the store has it as a plain acquire would leave it, and nothing has put that in doubt. */
  get plain(): boolean {
    const special = this.token ?? this.keepUntil ?? this.terms.leaseTime ?? this.loss ?? this.reserved;
    // The thread may have renewed it on another master than the one that this connection reaches.
    return special === undefined && !this.threadLease && !this.hadGap && this.doubts === 0;
  }

  /**
   * Begins under the stored lock of a hold that has ended, and has the store check and rename that meanwhile.
   * From here on, this hold is the one to release it, whatever the answer.
   */
  takeOver(from: Hold, onReleased: Reply<ReleaseAnswer>): void {
    this.claim = { ...this.claim, passedFrom: from.claim.owner };
    this.prolong(0, 'call', (error) => {
      if (error) this.verify();
      onReleased(this.wasMissing || this.loss === 'removed' ? NOT_HELD : HANDED_OVER);
    });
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
    this.holds.store.fence(this.claim, (answer) => {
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
    const { claim, failure, forced } = this;
    return new LockLostError(this.loss!, { key: claim.key, cause: failure, result, forced });
  }

  get maxBlockTime(): number {
    return this.renewers > 0 ? this.most('maxBlockTime') : 0;
  }

  protected send(lease: number, purpose: Purpose, reply: Reply<UpdateAnswer>): void {
    const { claim } = this;
    const finish = (answer: UpdateAnswer): void => {
      this.onUpdateOver();
      reply(answer);
    };
    this.updatesUnderWay++;
    const onAnswer: typeof finish = claim.passedFrom
      ? (answer) => this.onChecked(answer, lease, finish)
      : finish;
    this.holds.store.update(claim, this.storedDepth, lease, purpose, onAnswer);
  }

  protected onRenewalFailed(error: StoreError): void {
    this.holds.onRenewalFailed(this, error);
  }

  protected onLoss(isNews: boolean): void {
    this.holds.onLoss(this, isNews);
    if (isNews) for (const listener of [...(this.listeners ?? [])]) listener();
  }

  /** The answer to an update of a hold that was passed on. The first to find the lock missing decides what follows. */
  private onChecked(answer: UpdateAnswer, lease: number, reply: Reply<UpdateAnswer>): void {
    if (answer.type === 'failed' && answer.error.fault !== 'misuse') return reply(answer);
    // `passedFrom` has to stay while the key is being taken again, or the release could overtake that.
    if (this.wasMissing) return reply(EVICTED);
    const { store, wheel } = this.holds;
    const claim = { ...this.claim, passedFrom: undefined };
    const finish = (outcome: UpdateAnswer): void => {
      this.claim = claim;
      reply(outcome);
    };
    if (answer.type === 'held') return finish(answer);
    this.wasMissing = true;
    // Also after its work has ended, unless expiry explains it.
    if (this.leased || wheel.now() < this.expiresAt) this.interrupt('removed');
    if (answer.type !== 'not-held' || !this.leased) return finish(answer);
    // Its work has begun, and may ignore the signal. So it takes the key if that is still free.
    // That is then like an evicted lock: lost to its holder, but renewed until the work ends.
    const left = Math.max(Math.ceil(this.expiresAt - wheel.now()), lease, 1);
    store.acquire({ claim, lease: left, fencing: false, waits: false, follows: false }, ({ type }) =>
      finish(type === 'granted' ? EVICTED : NOT_HELD),
    );
  }

  /** If this fails, the next renewal or the release puts the count right. */
  private sendDepth(done: () => void): void {
    this.prolong(0, 'call', (error) => {
      // If the release was sent meanwhile, it may be why the lock was missing. Only its answer tells.
      if (!error && this.afterRelease) this.afterRelease.push(done);
      else done();
    });
  }

  private onUpdateOver(): void {
    if (--this.updatesUnderWay === 0) this.afterUpdates?.();
  }

  private release(done: () => void): void {
    if (this.holds.leavesBehind(this)) return done();
    if (this.threadLease && this.keepUntil !== undefined) {
      this.updatesUnderWay++;
      this.threadLease.afterRenewal(() => this.onUpdateOver());
    }
    const unchecked = this.claim.passedFrom !== undefined;
    if (unchecked && this.updatesUnderWay === 0) this.prolong(0, 'call', () => {});
    if (this.updatesUnderWay === 0) return this.holds.release(this, done);
    const send = (): void =>
      this.holds.release(this, () => {
        for (const next of this.afterRelease!) next();
        this.afterRelease = undefined;
      });
    this.afterRelease = [done];
    // A renewal that overtook the release would stretch what `holdAtLeast` leaves to a whole lease.
    // And a hold that was passed on has to learn under which owner the store has it.
    if (this.keepUntil === undefined && !unchecked) send();
    else this.afterUpdates = send;
  }

  private count(terms: Terms, by: 1 | -1): void {
    if (RULES[terms.mode].writes) this.writes += by;
    else this.reads += by;
    if (terms.leaseTime === undefined) this.countRenewer(terms, by);
    if (!this.threadLease && !this.ended && this.maxBlockTime > 0)
      this.threadLease = this.holds.backgroundRenewer.addLease(this.claim);
    this.updateThreadLease();
    this.schedule();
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

  /** The highest value among the open entries. The outermost call counts even after its end, so no nested call lowers it. */
  private most(name: keyof Renewal): number {
    const own = this.terms.leaseTime === undefined ? this.wishOf(this.terms, name) : 0;
    return this.otherRenewers?.reduce((most, terms) => Math.max(most, this.wishOf(terms, name)), own) ?? own;
  }
}

/** Whether work that relies on the hold must be told of a loss. This may run the hold's listeners. */
export function harmsWork(hold: Hold, working: boolean): boolean {
  if (hold.alive || !hold.loss) return false;
  // A lease that ran out after the work had ended did no harm. A removal may have happened while it still ran.
  return working || hold.loss === 'removed';
}
