import { LockLostError } from '../../common/errors.js';
import type { Hold } from '../../watchdog/hold.js';
import {
  errorOf,
  type Failed,
  type Granted,
  type NotHeld,
  type ParkAnswer,
  type RedeemAnswer,
} from '../../store/answers.js';
import type { Attempt, Claim } from '../../store/lock-store.js';
import type { StoreError } from '../../store/store-error.js';
import { GrantWait, type Taker } from '../waiting/grant-wait.js';
import type { TicketContext } from './context.js';
import { discard } from './discard.js';
import type { TicketTerms } from './ticket.js';

interface Redeemer extends Taker {
  onTaken(holds: Hold[], next: 'untried'): void;
}

interface Taken {
  readonly type: 'taken';
  readonly sentAt: number;
  readonly lease: number;
  readonly grants: Granted[];
}

type Outcome = Taken | NotHeld | Failed;

// How long to keep trying to free what a failed resume has left. The rest expires.
const CLEAN_UP_TIME = 3_600_000;

/**
 * Moves a ticket's keys to a new owner. The first key goes alone and decides who wins: only its taker touches the
 * others, so several resumes cannot split a list between them.
 */
export class Redemption extends GrantWait<Redeemer> {
  private readonly claims: Claim[];
  private firstKey: 'untouched' | 'unsure' | 'won' = 'untouched';
  private timesKnown: boolean;
  /** The ends of the detached hold's `maxHoldTime` and `holdAtLeast`, on this clock. */
  private limit = Infinity;
  private keepUntil: number | undefined = undefined;
  private failure: StoreError | undefined = undefined;
  /** The membership's, when the first key was granted. */
  private era: number | undefined = undefined;

  /** `bearer` is the ticket's name in the store. */
  constructor(
    caller: Redeemer,
    private readonly terms: TicketTerms,
    private readonly bearer: string,
    owner: string,
    protected readonly context: TicketContext,
  ) {
    super(caller, terms.keys[0], context.wheel);
    this.claims = terms.keys.map((key) => ({ key, owner, ...terms.kind }));
    this.timesKnown = terms.limitAfter === undefined && terms.keepBefore === undefined;
  }

  start(): void {
    if (!this.goesOn()) return;
    this.state = 'asking';
    void this.ask().then((outcome) => this.check(outcome));
  }

  protected onDeadline(): void {
    if (this.state !== 'asking' && !this.failure!.isShortPause)
      this.fail(this.failure!.toLockError(this.key));
  }

  /** Safe to do again: a key that the new owner has already is granted again. */
  private async ask(): Promise<Outcome> {
    const refusal = this.timesKnown ? undefined : await this.learnTimes();
    if (refusal || this.over) return refusal ?? { type: 'not-held', repeated: false };
    const sentAt = this.wheel.now();
    const kept = Math.max(this.lease, (this.keepUntil ?? sentAt) - sentAt);
    const lease = Math.max(Math.ceil(Math.min(kept, this.limit - sentAt)), 1);

    const first = await this.take(this.claims[0]!, lease);
    if (first.type === 'granted') this.firstKey = 'won';
    else if (this.firstKey === 'untouched' && errorOf(first)?.reached) this.firstKey = 'unsure';
    if (first.type !== 'granted') return first;
    const others = await Promise.all(this.claims.slice(1).map((claim) => this.take(claim, lease)));
    const refused = others.find((answer) => answer.type !== 'granted');
    return refused ?? { type: 'taken', sentAt, lease, grants: [first, ...(others as Granted[])] };
  }

  /** A step of its own, as the ticket's expiry is gone once a resume has run, though its reply may be lost. */
  private async learnTimes(): Promise<NotHeld | Failed | undefined> {
    const { bearer, terms, wheel } = this;
    const sentAt = wheel.now();
    const answer = await new Promise<ParkAnswer>((resolve) =>
      this.context.store.park({ ...this.claims[0]!, owner: bearer }, bearer, 1, resolve),
    );
    if (answer.type !== 'held') return answer;
    this.limit = sentAt + answer.left + (terms.limitAfter ?? Infinity);
    if (answer.left > (terms.keepBefore ?? Infinity))
      this.keepUntil = wheel.now() + answer.left - terms.keepBefore!;
    this.timesKnown = true;
    return undefined;
  }

  private take(claim: Claim, lease: number): Promise<RedeemAnswer> {
    return new Promise((resolve) =>
      this.context.store.redeem(this.bearer, this.attempt(claim, lease), (answer) => {
        if (claim === this.claims[0]) this.era = this.context.holds.membership?.era;
        resolve(answer);
      }),
    );
  }

  private attempt(claim: Claim, lease: number): Attempt {
    return { claim, lease, fencing: this.caller.fencing, waits: false, follows: false };
  }

  private check(outcome: Outcome): void {
    if (!this.acceptAnswer() || !this.goesOn()) return;
    if (outcome.type === 'taken') return this.admit(outcome);
    // A made-up ticket can name any key, and must not learn what is there.
    if (outcome.type === 'failed' && outcome.error.fault !== 'misuse') return this.retry(outcome.error);
    this.fail(new LockLostError('spent-ticket', { key: this.key }));
  }

  private retry(error: StoreError): void {
    if (this.failIfFinal(error)) return;
    this.failure = error;
    this.watchDeadline();
    this.retryLater(() => this.start());
  }

  private admit({ sentAt, lease, grants }: Taken): void {
    const late = this.tooLate(sentAt, lease);
    if (late) return this.retry(late);
    const { holds } = this.context;
    // The keys that were granted first were no holds yet, so nothing has taken them again on a new master.
    if (this.era !== holds.membership?.era) return this.start();
    const { options } = this.caller;
    const terms = { ...options, maxHoldTime: Math.min(options.maxHoldTime, this.limit - sentAt) };
    const taken = this.claims.map((claim, at) => {
      const hold = holds.add(this.attempt(claim, lease), sentAt, terms, grants[at]!.token);
      hold.keepUntil = this.keepUntil;
      hold.ticket = this.bearer;
      return hold;
    });
    this.end();
    for (const hold of taken) holds.displaceBy(hold);
    this.caller.onTaken(taken, 'untried');
  }

  protected removeTraces(): void {
    const { context, claims, keepUntil, firstKey } = this;
    const giveUpAt = this.wheel.now() + CLEAN_UP_TIME;
    const discardAll = (some: Claim[]): void => {
      for (const claim of some)
        discard(context, { ...claim, owner: this.bearer }, claim.owner, keepUntil, giveUpAt);
    };
    if (firstKey === 'won') discardAll(claims);
    // If the request never ran, the ticket is still good, or another's by now. A release that keeps the key asks
    // which it is: one that freed it would say "not held" when it is sent again, and leave the other keys behind.
    else if (firstKey === 'unsure')
      context.releaser.release(claims[0]!, giveUpAt, giveUpAt, (held) => held && discardAll(claims));
  }
}
