import type { LockMode, Share } from '../common/mode.js';
import type { ReportBoard } from './report-board.js';
import type { StoreError } from './store-error.js';
import type {
  AcquireAnswer,
  FenceAnswer,
  HandOverAnswer,
  ListAnswer,
  ParkAnswer,
  PlacesAnswer,
  RedeemAnswer,
  ReleaseAnswer,
  UpdateAnswer,
} from './answers.js';

/** One owner's interest in one key. Once a release has been sent for it, it is never acquired again. */
export interface Claim {
  readonly key: string;
  readonly owner: string;
  readonly mode: LockMode;
  /** 0 unless the mode counts its holders. */
  readonly permits: number;
  /** The weight and strictness of a permit. Only an acquire needs it, as the store keeps it. */
  readonly share?: Share;
  /** The owner under which the store may still have a hold that was passed on inside the process. An update renames it. */
  readonly passedFrom?: string;
}

/** A process's entry in a lock's process queue, which serves waiting processes in the order of their arrival. */
export interface Turn {
  readonly process: string;
  /** How long the others wait for this process once it is first. With 0, it does not join the queue. */
  readonly patience: number;
}

export interface Attempt {
  readonly claim: Claim;
  readonly lease: number;
  readonly fencing: boolean;
  /** The caller will ask again, so it joins the mode's queue of waiters, if there is one. */
  readonly waits: boolean;
  /** A reader that waited behind one that has just been let in. It passes waiting writers too. */
  readonly follows: boolean;
  /** The store is to look at every holder for one that has expired, however many there are. */
  readonly thorough?: boolean;
  readonly turn?: Turn;
}

/** The open entries of a hold. A permit counts as a write. */
export interface Depth {
  readonly writes: number;
  readonly reads: number;
}

/** With `replicas`, renewals have a connection of their own, so that calls cannot hold them up. */
export type Purpose = 'renewal' | 'call';

/** A held lock, as the store has it. */
export interface LockInfo {
  key: string;
  mode: LockMode;
  /** Milliseconds until the key expires, unless it is renewed. */
  ttl: number;
  /** `evicted`: the key has lost this holder, who keeps others out until its work or its lease ends. */
  holders: { owner: string; count: number; evicted?: true }[];
}

/**
 * Called once, within `storeTimeout`, and only for a renewal before the operation has returned.
 * A callback, because promises are the main cost of a lock under `AsyncLocalStorage`.
 */
export type Reply<Answer> = (answer: Answer) => void;

export interface WatchListener {
  /** Someone announced a release. */
  onRelease(): void;
  /** The watch began or broke, so an announcement may have been missed. */
  onMaybeFree(): void;
}

export interface Watch {
  readonly live: boolean;
  /** Starts listening, or listens again if the watch broke or the key has moved. */
  open(): void;
  close(): void;
}

/** The watchdog or its thread, which the store tells of a possible failover. */
export interface Holder {
  /** While it is true, the store looks out for a new master. */
  readonly holding: boolean;
  /** The store may have lost what it had acknowledged for these keys. */
  doubt(affects: (key: string) => boolean): void;
}

export interface ListOptions {
  /** Text that must come somewhere after the prefix. */
  readonly containing?: string;
  /** Ends the list early, also while the scan finds nothing to yield. */
  readonly signal?: AbortSignal;
}

/** Reads and frees locks, whoever holds them. */
export interface LockDirectory {
  inspect(key: string): Promise<LockInfo | null>;
  list(prefix: string, options?: ListOptions): AsyncIterable<LockInfo>;
  /** Deletes the lock if any of the holders seen still has it, and says whether one had. */
  evict(seen: LockInfo): Promise<boolean>;
  /** Ends one owner's hold and leaves the others. Says whether it had one. */
  evictHolder(seen: LockInfo, owner: string): Promise<boolean>;
}

/** Known outages, for calls with `outageWaitTime` or `onUnavailable`. */
export interface Reach {
  /** A cheap first look: unless it is true, no key is in an outage. */
  readonly troubled: boolean;
  /** Why the key's server is out of reach, if it is known to be. */
  outageAt(key: string): StoreError | undefined;
}

/** Where locks are kept. Every operation may safely run twice. */
export interface LockStore {
  readonly directory: LockDirectory;
  readonly board: ReportBoard;
  readonly reach: Reach;
  holder: Holder | undefined;
  /** Connects ahead of the first operation. */
  open(): void;
  close(): void;

  acquire(attempt: Attempt, reply: Reply<AcquireAnswer>): void;
  /** Whether one step can take both keys. */
  together(key: string, other: string): boolean;
  /** Takes keys in order, in one step, until one is busy. It may stop earlier. */
  acquireAll(attempts: Attempt[], reply: Reply<ListAnswer>): void;
  /** Keeps these owners in the key's fair queue, which drops waiters that stay silent. */
  keepPlaces(key: string, owners: string[], reply: Reply<PlacesAnswer>): void;
  /** Takes a process out of the key's process queue. If this fails, the others wait out its `patience` once. */
  leaveProcessQueue(claim: Claim, process: string): void;
  /** Releases a lock to the next owner, who asks for the same share. */
  handOver(from: Claim, to: Attempt, reply: Reply<HandOverAnswer>): void;
  /** Whether a lock that the store has just granted stays protected if it is lost, so that its next holder need not ask first. */
  allowsPassOn(key: string): boolean;
  watch(claim: Claim, listener: WatchListener): Watch;

  /** Writes the depth and makes the hold last at least `lease`. */
  update(claim: Claim, depth: Depth, lease: number, purpose: Purpose, reply: Reply<UpdateAnswer>): void;
  /** Draws a token for a hold that has none. */
  fence(claim: Claim, reply: Reply<FenceAnswer>): void;

  /** Ends the claim's hold, after `keep` ms, or takes it out of the queue of waiters. */
  release(claim: Claim, keep: number, reply: Reply<ReleaseAnswer>): void;

  // Neither step of a ticket is a release, so neither is sent again after a failover.
  /** Gives a hold to a ticket's owner for exactly `lease`. If that has it already, it only tells for how long. */
  park(from: Claim, to: string, lease: number, reply: Reply<ParkAnswer>): void;
  /** Gives the hold of a ticket's owner to a new one. */
  redeem(from: string, to: Attempt, reply: Reply<RedeemAnswer>): void;
}
