import { RULES, weightOf } from '../common/mode.js';
import type { ListGranted } from '../store/answers.js';
import type { Attempt as StoreAttempt, Claim } from '../store/lock-store.js';
import type { Hold } from '../watchdog/hold.js';
import { deadlineOf } from '../watchdog/lease.js';
import type { Answer, Attempt, Granted } from './acquire.js';
import { type Call, KeyBusy, START_OVER } from './call.js';
import { findWayIn } from './reentry.js';

// Bounds how long one script keeps Redis from its other clients.
const MOST_KEYS = 250;
const MOST_PERMITS = 4000;

/** Asks for several keys, in order and in one script. It stops at the first that is busy, and joins no queue. */
export class ListAttempt implements Attempt {
  readonly key: string;
  readonly queued = false;
  /** How many of the claims Redis may have granted. */
  private mayBeStored = 0;
  /** Of the latest attempt. */
  private sent: StoreAttempt[] = [];
  private granted!: ListGranted;

  private constructor(
    private readonly call: Call,
    private readonly claims: Claim[],
  ) {
    this.key = claims[0]!.key;
  }

  /** For the call's next keys, if several can go together. A key that others here hold or await needs its queue. */
  static from(call: Call): ListAttempt | undefined {
    const { keys, entries, options } = call;
    if (entries.length + 1 >= keys.length) return undefined;
    const { queues, holds, store } = call.context;
    const claims: Claim[] = [];
    const most = Math.min(MOST_KEYS, MOST_PERMITS / weightOf(options));
    for (const key of keys.slice(entries.length, entries.length + most)) {
      const claim = call.claimOn(key);
      const contended = queues.find(claim) || (RULES[claim.mode].sole && holds.first(key));
      if (contended || findWayIn(call, key) || !store.together(keys[entries.length]!, key)) break;
      claims.push(claim);
    }
    return claims.length > 1 ? new ListAttempt(call, claims) : undefined;
  }

  send(sentAt: number, reply: (answer: Answer) => void): void {
    const { call, claims } = this;
    const { lease, fencing } = call;
    const { queues, holds, store, wheel } = call.context;
    const last = sentAt >= call.deadline;
    const yields = !last && claims.some((claim) => queues.mayBeContended(claim));
    const turn = yields ? { process: queues.process, patience: 0 } : undefined;
    this.sent = claims.map((claim) => ({
      claim,
      lease,
      fencing,
      waits: false,
      follows: false,
      thorough: last,
      turn,
    }));

    store.acquireAll(this.sent, (answer) => {
      if (answer.type === 'failed') {
        const { reached, fault } = answer.error;
        // The keys before one that holds other data were granted.
        if (reached || fault === 'misuse') this.mayBeStored = claims.length;
        // One by one, a refusal names its key. Nothing else is worth a round trip for each.
        call.oneByOne = fault !== 'transient';
        return reply(call.oneByOne ? { type: 'ended', error: START_OVER } : answer);
      }
      const { grants, busy, unsure } = (this.granted = answer);
      const busyKey = busy && claims[grants.length]!.key;
      if (busy) holds.onSeenBusy(busyKey!, busy.retryIn);
      this.mayBeStored = unsure ? claims.length : Math.max(this.mayBeStored, grants.length);
      const late = wheel.now() >= deadlineOf(sentAt, lease);
      // Keeping keys beyond a busy one could deadlock with another list, and an owner takes no key twice.
      const beyond = this.mayBeStored > grants.length;
      if (busy && last && (beyond || late)) reply({ type: 'ended', error: new KeyBusy(busyKey!) });
      else if (beyond) reply({ type: 'ended', error: START_OVER });
      // With no key granted, there is no lease that could have run out.
      else reply({ type: 'granted', sentAt, lease: grants.length > 0 ? lease : Infinity });
    });
  }

  accept({ sentAt }: Granted): Hold[] {
    const { context, options } = this.call;
    return this.granted.grants.map(({ token }, at) =>
      context.holds.add(this.sent[at]!, sentAt, options, token),
    );
  }

  /** After a grant: the key at which it has stopped, if one was busy. */
  get busyKey(): string | undefined {
    return this.granted.busy && this.claims[this.granted.grants.length]!.key;
  }

  /** It was sent after the call's deadline. */
  get wasLast(): boolean {
    return this.sent[0]!.thorough === true;
  }

  giveBack(): void {
    const { context, lease } = this.call;
    for (const claim of this.claims.slice(0, this.mayBeStored)) context.releaser.abandon(claim, lease);
  }
}
