import type { LockLostReason } from '../common/errors.js';
import { type Timed, Timer } from '../common/timer.js';
import { errorOf, type UpdateAnswer } from '../store/answers.js';
import type { Purpose, Reply } from '../store/lock-store.js';
import type { StoreError } from '../store/store-error.js';
import type { Holds } from './holds.js';
import type { ThreadLease, Expiry } from './thread-lease.js';

const LONGEST_RETRY_DELAY = 250;
const RENEWAL_GROUPS = 200;

/**
 * Until when a lease can be trusted. It counts from the sending, as Redis cannot have started it earlier,
 * and ends early by 1% for clock drift and a little more for a late timer.
 */
export function deadlineOf(sentAt: number, lease: number): number {
  const lateness = Math.min(Math.max(lease * 0.05, 20), 100, lease / 4);
  return sentAt + lease * 0.99 - lateness;
}

export function retryDelayOf(watchdogTimeout: number): number {
  return Math.min(watchdogTimeout / 20, LONGEST_RETRY_DELAY);
}

/** A lease is renewed when a third of it has passed, which leaves two thirds for retries. */
export function renewalInterval(lease: number): number {
  return lease / 3;
}

export function isRenewalDue(expiresAt: number, lease: number, time: number): boolean {
  return time >= expiresAt - lease + renewalInterval(lease);
}

/** Rounded down to a grid, so that holds of about the same age are renewed in one batch. */
function renewalAfter(sentAt: number, watchdogTimeout: number): number {
  const interval = renewalInterval(watchdogTimeout);
  const at = sentAt + interval;
  return at - (at % (interval / RENEWAL_GROUPS));
}

/** The time side of a hold: renews it, and knows when it can no longer be trusted. */
export abstract class Lease implements Timed {
  /** `renewing`: a renewal is under way. Only the answer to its release can turn `released` into `lost`. */
  private state: 'held' | 'renewing' | 'released' | 'lost' = 'held';
  /** What the holder has been told. Set for `lost`, and by `interrupt` for a hold that is still renewed. */
  loss: LockLostReason | undefined = undefined;
  /** Why the latest exchange with the store failed, if it did. */
  failure: StoreError | undefined = undefined;
  /** The earliest time at which the store may drop the hold. */
  expiresAt: number;
  private deadline: number;
  private renewAt: number;
  // Hidden from printers, as it leads to every other timer.
  readonly #timer: Timer = new Timer(this);
  /** The open entries that want renewal. */
  protected renewers = 0;
  /** The calls of `verify` that no renewal has answered yet. */
  protected doubts = 0;
  /** Set only by `maxBlockTime`, so that other holds stay small. */
  declare protected threadLease?: ThreadLease;
  /** The longest lease that the renewal thread was ever allowed to ask for. */
  declare private longestThreadLease?: number;
  /** Set only after a failed request that may have run: the expiry that it may have written. */
  declare private unconfirmedExpiry?: number;

  /** Set only by a recovery: until when the new master keeps the key, even if the holder's own deadline passes first. */
  declare reserved?: Expiry;
  /** Set once its lease or the process's membership has run out. Others may have had the key since, so a recovery removes no holder for it. */
  declare hadGap?: true;
  /** The longest lease that the store has confirmed. */
  longestLease: number;

  constructor(
    protected readonly holds: Holds,
    sentAt: number,
    lease: number,
    /** The lease that a renewal asks for. */
    public watchdogTimeout: number,
  ) {
    this.expiresAt = sentAt + lease;
    this.longestLease = lease;
    this.deadline = deadlineOf(sentAt, lease);
    this.renewAt = renewalAfter(sentAt, watchdogTimeout);
  }

  /** No renewal reaches past this time. */
  abstract get limit(): number;
  /** 0 while no open entry wants the renewal thread. */
  abstract get maxBlockTime(): number;
  protected abstract send(lease: number, purpose: Purpose, reply: Reply<UpdateAnswer>): void;
  protected abstract onRenewalFailed(error: StoreError): void;
  /** `isNews`: the holder has yet to be told. */
  protected abstract onLoss(isNews: boolean): void;

  /** Whether the holder may rely on it. Reads the clock, so it is right even when the timer has had no chance to fire. */
  get alive(): boolean {
    return this.leased && this.loss === undefined;
  }

  /** Whether its key is still kept in the store. Unlike `alive`, this stays true after `interrupt`. */
  get leased(): boolean {
    if (this.ended) return false;
    // The clock is read first. Otherwise a renewal by the thread between the two reads would be missed.
    const time = this.holds.wheel.now();
    const result = this.threadLease?.takeResult();
    if (result) this.adopt(result);
    if (result?.missing) this.onMissing();
    if (!this.ended && time >= this.deadline) this.onDeadline(time);
    const loss = this.ended ? undefined : this.holds.membership?.lossOf(this, time);
    if (loss) this.lose(loss);
    return !this.ended;
  }

  /** The store no longer has it, or soon will not. */
  get lost(): boolean {
    return this.state === 'lost';
  }

  /** The expiry, or the later one that a renewal of the thread, already sent, may still write. */
  get furthestExpiry(): number {
    const reach = this.holds.wheel.now() + (this.longestThreadLease ?? -Infinity);
    return Math.max(this.expiresAt, Math.min(reach, this.limit + 1));
  }

  /** When it has expired in the store, even if failed renewals did run. A release is not retried beyond this. */
  get surelyGoneAt(): number {
    return Math.max(this.expiresAt + this.watchdogTimeout, this.unconfirmedExpiry ?? 0);
  }

  /** Makes the hold last at least `wanted` ms from now, as far as the limit allows. */
  prolong(wanted: number, purpose: Purpose, done: (error?: StoreError) => void): void {
    const sentAt = this.holds.wheel.now();
    const believed = this.doubts > 0 ? Math.floor(this.expiresAt - sentAt) : 0;
    const lease = Math.max(Math.min(wanted, Math.ceil(this.limit - sentAt)), believed, 0);
    this.send(lease, purpose, (answer) => {
      const error = errorOf(answer);
      if (error?.reached)
        this.unconfirmedExpiry = Math.max(this.unconfirmedExpiry ?? 0, this.holds.wheel.now() + lease);
      if (this.leased) {
        this.failure = error;
        if (answer.type === 'not-held' || error?.fault === 'misuse') this.lose('removed');
        else if (!error && lease > 0) this.confirm(sentAt, lease);
        if (answer.type === 'evicted') this.interrupt('removed');
      }
      done(error);
    });
  }

  /** Gives the store the expiry and depth that the holder believes in, or learns that it has lost the hold. */
  verify(): void {
    this.doubts++;
    this.renewSoon();
  }

  /**
   * Tells the holder of a loss, but goes on renewing until its last entry closes, and then releases.
   * So work that ignores its signal still keeps rivals out.
   */
  interrupt(reason: LockLostReason): void {
    if (this.loss) return;
    this.loss = reason;
    this.onLoss(true);
  }

  lose(reason: LockLostReason): void {
    if (this.state === 'lost') return;
    const isNews = !this.loss;
    this.end();
    this.state = 'lost';
    this.loss ??= reason;
    this.onLoss(isNews);
  }

  onTimer(): void {
    if (!this.leased) return;
    const sentAt = this.holds.wheel.now();
    if (this.wantsRenewal && sentAt >= this.renewAt) {
      const { limit, doubts, watchdogTimeout } = this;
      this.state = 'renewing';
      const lease = this.renewers > 0 ? watchdogTimeout : 0;
      this.prolong(lease, 'renewal', (error) =>
        this.afterRenewal(sentAt, watchdogTimeout, limit, doubts, error),
      );
    }
    this.schedule();
  }

  /** If a renewal is under way, `afterRenewal` decides whether another is needed. */
  protected renewSoon(): void {
    this.renewAt = this.holds.wheel.now();
    this.schedule();
  }

  protected renewTo(watchdogTimeout: number): void {
    this.watchdogTimeout = watchdogTimeout;
    this.renewAt = Math.min(this.renewAt, renewalAfter(this.holds.wheel.now(), watchdogTimeout));
  }

  protected schedule(): void {
    if (this.ended) return;
    this.holds.wheel.schedule(
      this.#timer,
      this.wantsRenewal ? Math.min(this.renewAt, this.deadline) : this.deadline,
    );
  }

  protected updateThreadLease(): void {
    if (!this.threadLease || this.ended) return;
    const { expiresAt, deadline, limit, watchdogTimeout, maxBlockTime } = this;
    this.longestThreadLease = Math.max(this.longestThreadLease ?? 0, watchdogTimeout);
    this.threadLease.update({ expiresAt, deadline, limit, watchdogTimeout, maxBlockTime });
  }

  protected end(): void {
    this.threadLease?.end();
    if (!this.ended) this.state = 'released';
    this.holds.wheel.cancel(this.#timer);
  }

  protected get ended(): boolean {
    return this.state === 'released' || this.state === 'lost';
  }

  private get wantsRenewal(): boolean {
    return this.state === 'held' && (this.renewers > 0 || this.doubts > 0);
  }

  /** The lock is gone from the store. A recovery or the eviction witness may still keep its key, and the next renewal tells. */
  protected onMissing(): void {
    if (this.loss) return;
    this.interrupt('removed');
    this.verify();
  }

  private onDeadline(time: number): void {
    const { reserved } = this;
    const reason = this.reasonForDeadline();
    if (reason !== 'not-renewed' || !reserved || time >= reserved.deadline) return this.lose(reason);
    this.adopt(reserved);
    this.hadGap = true;
    this.interrupt(reason);
  }

  private confirm(sentAt: number, lease: number): void {
    this.longestLease = Math.max(this.longestLease, lease);
    this.adopt({ expiresAt: sentAt + lease, deadline: deadlineOf(sentAt, lease) });
    this.updateThreadLease();
  }

  private adopt({ expiresAt, deadline }: Expiry): void {
    this.expiresAt = Math.max(this.expiresAt, expiresAt);
    this.deadline = Math.max(this.deadline, deadline);
  }

  private afterRenewal(
    sentAt: number,
    timeoutThen: number,
    limitThen: number,
    doubtsThen: number,
    error?: StoreError,
  ): void {
    if (this.ended) return;
    const timeout = Math.min(timeoutThen, this.watchdogTimeout);
    this.state = 'held';
    if (!error) this.doubts -= doubtsThen;
    if (error) this.renewAt = this.holds.wheel.now() + retryDelayOf(timeout);
    else this.renewAt = this.limit > limitThen || this.doubts > 0 ? sentAt : renewalAfter(sentAt, timeout);
    this.schedule();
    if (error && this.renewers > 0) this.onRenewalFailed(error);
  }

  private reasonForDeadline(): LockLostReason {
    if (this.expiresAt >= this.limit) return 'max-hold-time';
    return this.renewers > 0 ? 'not-renewed' : 'expired';
  }
}
