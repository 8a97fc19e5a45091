import { RULES } from '../../common/mode.js';
import { weightOf } from '../../common/share.js';
import type { Hold } from '../../watchdog/hold.js';
import { errorOf, type ListAnswer, type ListGranted } from '../../store/answers.js';
import type { Attempt, Claim } from '../../store/lock-store.js';
import type { Acquirer } from './acquisition.js';
import { GrantWait } from './grant-wait.js';
import type { WaitQueues } from './wait-queues.js';

export interface ListTaker extends Acquirer {
  /** The first keys of the attempt are held. `refused`: the one after them was busy, and that was the last try. */
  onTaken(holds: Hold[], next: 'untried' | 'busy' | 'refused'): void;
  /** The attempt's owner is spent, and the call is to begin again with another. */
  startOver(oneByOne: boolean): void;
}

// Bounds how long one script keeps Redis from its other clients.
const MOST_KEYS = 250;
const MOST_PERMITS = 4000;

/** The claims that can be tried in one step with the first. A key that others here hold or await needs its line. */
export function claimsWith(
  first: Claim,
  keys: readonly string[],
  queues: WaitQueues,
  isNew: (key: string) => boolean,
): Claim[] {
  const claims: Claim[] = [];
  for (const key of keys.slice(0, Math.min(MOST_KEYS, MOST_PERMITS / weightOf(first)))) {
    const claim = { ...first, key };
    const contended = queues.find(claim) || (RULES[claim.mode].sole && queues.holds.first(key));
    if (contended || !isNew(key) || !queues.store.together(first.key, key)) break;
    claims.push(claim);
  }
  return claims;
}

/** One try at several keys, in order and in one step. It stops at the first that is busy, and joins no queue. */
export class ListAttempt extends GrantWait<ListTaker> {
  /** How many of the claims the store may have granted. */
  private traces = 0;

  constructor(
    caller: ListTaker,
    private readonly claims: Claim[],
    protected readonly context: WaitQueues,
  ) {
    super(caller, claims[0]!.key, context.wheel);
  }

  start(): void {
    const { caller, claims, context, expired, lease } = this;
    const defers = !expired && claims.some((claim) => context.mayBeContended(claim));
    const turn = defers ? { process: context.process, patience: 0 } : undefined;
    const { fencing } = caller;
    const attempts = claims.map((claim) => ({
      claim,
      lease,
      fencing,
      waits: false,
      follows: false,
      thorough: expired,
      turn,
    }));
    const sentAt = this.wheel.now();
    this.state = 'asking';
    context.store.acquireAll(attempts, (answer) => this.check(answer, attempts, sentAt));
  }

  protected onDeadline(): void {}

  protected removeTraces(): void {
    for (const claim of this.claims.slice(0, this.traces))
      this.context.releaser.abandon(claim, this.caller.lease);
    this.traces = 0;
  }

  private check(answer: ListAnswer, attempts: Attempt[], sentAt: number): void {
    const { holds } = this.context;
    if (answer.type === 'granted' && answer.busy)
      holds.onSeenBusy(this.claims[answer.grants.length]!.key, answer.busy.retryIn);
    this.traces = tracesOf(answer, this.claims.length);
    if (!this.acceptAnswer()) return;
    const { lease, thorough: last } = attempts[0]!;
    const again = answer.type === 'granted' && this.caller.passesOver(sentAt, lease);
    const late = this.tooLate(sentAt, lease);
    if (answer.type === 'granted' && !again && !late && !answer.unsure)
      return this.admit(answer, attempts, sentAt);

    this.removeTraces();
    if (answer.type === 'granted' && answer.busy && last) {
      const { key } = this.claims[answer.grants.length]!;
      this.end();
      return this.caller.onBusy(key, holds.first(key) !== undefined);
    }
    const error = answer.type === 'granted' && late && !answer.busy ? late : errorOf(answer);
    // One by one, a refusal names its key. Nothing else is worth a round trip for each.
    if (error && error.fault !== 'transient') return this.startOver(true);
    if (again || !error || !this.failIfFinal(error)) this.retryLater(() => this.startOver(false));
  }

  private startOver(oneByOne: boolean): void {
    if (this.over) return;
    this.end();
    this.caller.startOver(oneByOne);
  }

  private admit({ grants, busy }: ListGranted, attempts: Attempt[], sentAt: number): void {
    const { holds } = this.context;
    const taken = grants.map(({ token }, at) => holds.add(attempts[at]!, sentAt, this.caller.options, token));
    this.end();
    // Only once they are all in order, as a loss runs users' listeners.
    for (const hold of taken) holds.displaceBy(hold);
    this.caller.onTaken(taken, !busy ? 'untried' : attempts[0]!.thorough ? 'refused' : 'busy');
  }
}

function tracesOf(answer: ListAnswer, asked: number): number {
  if (answer.type === 'granted') return answer.unsure ? asked : answer.grants.length;
  // The keys before one that holds other data were granted.
  return answer.error.reached || answer.error.fault === 'misuse' ? asked : 0;
}
