import { ChurnMap } from '../common/churn-map.js';
import type { LockLostReason } from '../common/errors.js';
import { RULES } from '../common/mode.js';
import { Queue } from '../common/queue.js';
import type { Scheduler } from '../common/timer.js';
import { HANDED_OVER, type ReleaseAnswer } from '../store/answers.js';
import type { Attempt, Claim, Holder, LockStore, Reply } from '../store/lock-store.js';
import type { StoreError } from '../store/store-error.js';
import type { BackgroundRenewer } from './background-renewer.js';
import { Hold, type Terms } from './hold.js';
import { type Releaser, timeUntil } from './releaser.js';
import { Remainders } from './remainders.js';
import { KnownBusyKeys } from './known-busy-keys.js';
import type { Renewal } from './thread-lease.js';

/** Unless `safeFailover` is off, a process trusts its holds only while the masters' rosters list it. */
export interface Membership {
  /** Rises with each new master and each lapse. A grant from before that has not become a hold is not recovered. */
  readonly era: number;
  /** Why grants are paused on some master, if they are. */
  readonly pause: string | undefined;
  /** Why locks on some master go without the protection, if they do. */
  readonly obstacle: string | undefined;
  /** Why the hold cannot be trusted at that time, if so. A lapse that this finds loses the other holds too. */
  lossOf(hold: object, time: number): LockLostReason | undefined;
  /** Leaves the rosters, so that no failover waits for this process. Never rejects, and does not wait long for Redis. */
  leave(): Promise<void>;
  close(): void;
}

/** What `Holds` needs of the folders above it: the wait queues and the observers. */
export interface HoldListener {
  /** Sends the release, or passes the lock on to a waiter in its place. */
  release(hold: Hold, keep: number, reply: Reply<ReleaseAnswer>): void;
  /** A hold of this process is lost, or its release is answered. */
  onFreed(claim: Claim): void;
  onLost(hold: Hold): void;
  onRenewalFailed(hold: Hold, error: StoreError): void;
}

/** The holds of this process, by key, from their grant until they are lost or their release is answered. */
export class Holds implements Holder {
  size = 0;
  membership: Membership | undefined = undefined;
  /** A shutdown has left a lock to expire, as its work may still run. */
  leftBehind = false;
  private aborting = false;
  private readonly byKey = new ChurnMap<string, Queue<Hold>>();
  private readonly remainders: Remainders;
  private readonly knownBusyKeys: KnownBusyKeys;

  constructor(
    readonly store: LockStore,
    readonly wheel: Scheduler,
    readonly settings: Renewal,
    readonly backgroundRenewer: BackgroundRenewer,
    private readonly releaser: Releaser,
    private readonly listener: HoldListener,
  ) {
    this.remainders = new Remainders(store, wheel);
    this.knownBusyKeys = new KnownBusyKeys(wheel);
  }

  get keyCount(): number {
    return this.byKey.size;
  }

  get holding(): boolean {
    return this.byKey.size > 0 || this.remainders.any;
  }

  first(key: string): Hold | undefined {
    return this.byKey.get(key)?.first;
  }

  of(key: string): Hold[] {
    return this.byKey.get(key)?.toArray() ?? [];
  }

  all(): Hold[] {
    return [...this.byAge()].flatMap((holds) => holds.toArray());
  }

  /** The holds of each key, from the key that has been held for longest. */
  byAge(): Iterable<Queue<Hold>> {
    return this.byKey.values();
  }

  /** All that the store should have for this process. */
  stored(): Hold[] {
    return [...this.all(), ...this.remainders.sweep()];
  }

  /** Whether this process knows of a holder, here or elsewhere. */
  knowsTaken(key: string): boolean {
    return this.knownBusyKeys.has(key) || this.of(key).some((hold) => hold.leased);
  }

  /** The store has said that the key is taken for `time` more. */
  onSeenBusy(key: string, time: number): void {
    // Not for a hold of this process, which may end sooner.
    if (!this.first(key)) this.knownBusyKeys.add(key, this.wheel.now() + time);
  }

  /** Makes a hold of a grant. Its lease began earlier if another hold has passed it on. */
  add(attempt: Attempt, sentAt: number, terms: Terms, token: number | undefined, leasedAt = sentAt): Hold {
    const hold = new Hold(this, attempt, sentAt, terms, leasedAt);
    hold.token = token;
    const { key } = hold.claim;
    this.knownBusyKeys.forget(key);
    let holds = this.byKey.get(key);
    if (!holds) this.byKey.set(key, (holds = new Queue()));
    holds.add(hold);
    this.size++;
    return hold;
  }

  /** Redis granted this key exclusively, so our older holds on it are lost. */
  displaceBy(hold: Hold): void {
    if (!hold.previous || !RULES[hold.claim.mode].sole) return;
    for (const other of this.of(hold.claim.key)) if (other !== hold && other.leased) other.lose('removed');
  }

  /** The store may have lost these keys, as after a reconnect, so their holds are renewed at once. */
  doubt(affects: (key: string) => boolean): void {
    for (const hold of this.all()) if (affects(hold.claim.key)) hold.verify();
    this.remainders.doubt(affects);
  }

  /** Aborts the signals at a shutdown. Work that ends after that still releases its lock. */
  abort(holds: Hold[]): void {
    this.aborting = true;
    for (const hold of holds) hold.interrupt('shutdown');
    this.aborting = false;
  }

  /** The hold's last entry has just closed. One that has outlasted the shutdown is not released, but left to expire. */
  leavesBehind(hold: Hold): boolean {
    // A lock that closes within the abort, as an Observable's does, may still have work running behind it.
    if (this.aborting) hold.lose('shutdown');
    if (!hold.lost || hold.loss !== 'shutdown') return false;
    hold.exit?.cancel('the application is shutting down');
    return true;
  }

  /** For a hold that has ended. `done` is called once the store has answered, or failed to. */
  release(hold: Hold, done: () => void): void {
    const { claim, keepUntil } = hold;
    // A stale replica may still have the ticket. Releases are sent again after a failover, so this one removes it.
    if (hold.ticket) this.releaser.release({ ...claim, owner: hold.ticket }, keepUntil, hold.surelyGoneAt);
    if (claim.passedFrom) return this.releaseUnchecked(hold, claim.passedFrom, done);
    if (hold.exit) return hold.exit.send(() => this.afterExit(hold, done));
    if (keepUntil !== undefined) this.knownBusyKeys.add(claim.key, keepUntil);
    this.listener.release(hold, timeUntil(keepUntil, this.wheel), (answer) => {
      this.remove(hold);
      if (answer.type === 'failed') {
        if (answer.error.fault === 'misuse') hold.lose('removed');
        else this.releaser.retry(claim, keepUntil, hold.surelyGoneAt);
      } else if (answer.type === 'not-held' && this.wheel.now() < hold.expiresAt) {
        // The work ended in time. So a missing lock is a loss only if neither our own resend nor expiry explains it.
        if (!answer.repeated || timeUntil(keepUntil, this.wheel) > 0) hold.lose('removed');
      }
      if (keepUntil !== undefined) this.remainders.add(hold);
      if (answer !== HANDED_OVER) this.listener.onFreed(claim);
      done();
    });
  }

  onLoss(hold: Hold, isNews: boolean): void {
    const { lost } = hold;
    this.leftBehind ||= lost && hold.loss === 'shutdown';
    if (lost) this.remove(hold);
    if (isNews) this.listener.onLost(hold);
    if (lost) this.listener.onFreed(hold.claim);
  }

  onRenewalFailed(hold: Hold, error: StoreError): void {
    this.listener.onRenewalFailed(hold, error);
  }

  /** The store has answered no check of a hold that was passed on, so it may have either owner. */
  private releaseUnchecked(hold: Hold, passedFrom: string, done: () => void): void {
    const { claim } = hold;
    hold.exit?.cancel('Redis has not confirmed it since it was passed on');
    // There is no `keepUntil`: only a nested call could set one, and that needs an answer first.
    this.releaser.releaseEither({ ...claim, owner: passedFrom }, claim.owner, undefined, hold.surelyGoneAt);
    this.afterExit(hold, done);
  }

  private afterExit(hold: Hold, done: () => void): void {
    this.remove(hold);
    // The waiters of this process expected a hand-over, and have to ask the store now.
    this.listener.onFreed(hold.claim);
    done();
  }

  private remove(hold: Hold): void {
    const holds = this.byKey.get(hold.claim.key);
    if (!holds || (holds.first !== hold && !hold.previous)) return;
    holds.remove(hold);
    this.size--;
    if (!holds.first) this.byKey.delete(hold.claim.key);
  }
}
