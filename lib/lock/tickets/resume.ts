import { LockLostError } from '../../common/errors.js';
import {
  errorOf,
  type Granted as KeyGranted,
  type ParkAnswer,
  type RedeemAnswer,
} from '../../store/answers.js';
import type { Attempt as StoreAttempt, Claim } from '../../store/lock-store.js';
import type { Hold } from '../../watchdog/hold.js';
import { acquire, type Answer, type Attempt, type Granted } from '../acquire.js';
import type { Call, LockContext } from '../call.js';
import type { HeldLock } from '../held-lock.js';
import { type CallOptions, type LockOptions, parseOptions } from '../options.js';
import { usualSpelling } from '../spellings.js';
import { ownerOf, readTicket, type TicketTerms } from './ticket.js';

const RESUME_OPTIONS = [
  'waitTime',
  'outageWaitTime',
  'leaseTime',
  'watchdogTimeout',
  'maxBlockTime',
  'signal',
  'maxHoldTime',
  'holdAtLeast',
  'fencing',
  'name',
] as const;

/** The call options, but for those that the ticket decides. */
export type ResumeOptions = Pick<LockOptions, (typeof RESUME_OPTIONS)[number]>;

// How long to keep trying to free what a failed resume has left. The rest expires.
const CLEAN_UP_TIME = 3_600_000;

/** A call like any other to signals, scopes, observers and the shutdown, but it gets its keys from a ticket. */
export async function resume(context: LockContext, ticket: string, given: unknown): Promise<HeldLock> {
  const own = parseOptions(given, undefined, RESUME_OPTIONS);
  const terms = readTicket(ticket);
  const fencing = terms.fenced || own.fencing;
  const request = {
    keys: terms.keys,
    options: { ...own, ...terms.kind, fencing, spellings: spellingsOf(terms) },
  };
  return (await acquire(
    context,
    request,
    'throw',
    (call) => new TicketAttempt(call, terms, ownerOf(ticket)),
  ))!;
}

/** A ticket does not say which key each belongs to. With several that differ by more than case, the first stands in. */
function spellingsOf({ keys, spellings }: TicketTerms): CallOptions['spellings'] {
  if (!spellings) return undefined;
  const written = keys.filter((key) => !spellings.includes(key));
  const byUsual = new Map(written.map((key) => [usualSpelling(key), key]));
  return new Map(spellings.map((key) => [key, byUsual.get(key) ?? written[0]!]));
}

/**
 * Moves a ticket's keys to a new owner. The first key goes alone and decides who wins: only its taker touches the
 * others, so several resumes cannot split a list between them.
 */
class TicketAttempt implements Attempt {
  readonly key: string;
  readonly queued = false;
  private readonly claims: Claim[];
  private grants: KeyGranted[] = [];
  private firstKey: 'untouched' | 'unsure' | 'won' = 'untouched';
  private timesKnown: boolean;
  /** The ends of the detached hold's `maxHoldTime` and `holdAtLeast`, on this clock. */
  private limit = Infinity;
  private keepUntil: number | undefined = undefined;
  /** The membership's, when the first key was granted. */
  private era: number | undefined = undefined;

  /** `ticketOwner` is the ticket's name in Redis. */
  constructor(
    private readonly call: Call,
    private readonly terms: TicketTerms,
    private readonly ticketOwner: string,
  ) {
    this.key = terms.keys[0];
    this.claims = terms.keys.map((key) => call.claimOn(key));
    this.timesKnown = terms.limitAfter === undefined && terms.keepBefore === undefined;
  }

  send(sentAt: number, reply: (answer: Answer) => void): void {
    const { call } = this;
    void this.ask().then((answer) => {
      // The keys that were granted first were no holds yet, so nothing has taken them again on a new master.
      const stale = answer.type === 'granted' && this.era !== call.context.holds.membership?.era;
      if (stale && !call.leaving) this.send(sentAt, reply);
      else reply(answer);
    });
  }

  accept({ sentAt, lease }: Granted): Hold[] {
    const { options, context } = this.call;
    const terms = { ...options, maxHoldTime: Math.min(options.maxHoldTime, this.limit - sentAt) };
    return this.claims.map((claim, at) => {
      const hold = context.holds.add(this.attemptAt(claim, lease), sentAt, terms, this.grants[at]!.token);
      hold.keepUntil = this.keepUntil;
      hold.ticket = this.ticketOwner;
      return hold;
    });
  }

  giveBack(): void {
    const { claims, keepUntil, firstKey } = this;
    const { context } = this.call;
    const giveUpAt = context.wheel.now() + CLEAN_UP_TIME;
    const discardAll = (): void => {
      for (const claim of claims)
        context.releaser.releaseEither(
          { ...claim, owner: this.ticketOwner },
          claim.owner,
          keepUntil,
          giveUpAt,
        );
    };
    if (firstKey === 'won') discardAll();
    // If the request never ran, the ticket is still good, or another's by now. A release that keeps the key asks
    // which it is: one that freed it would say "not held" when it is sent again, and leave the other keys behind.
    else if (firstKey === 'unsure')
      context.releaser.release(claims[0]!, giveUpAt, giveUpAt, (held) => held && discardAll());
  }

  /** Safe to do again: a key that the new owner has already is granted again. */
  private async ask(): Promise<Answer> {
    const { call } = this;
    const parked = this.timesKnown ? undefined : await this.learnTimes();
    if ((parked && parked.type !== 'held') || call.leaving) return this.refusal(parked);
    const sentAt = call.context.wheel.now();
    const kept = Math.max(call.lease, (this.keepUntil ?? sentAt) - sentAt);
    const lease = Math.max(Math.ceil(Math.min(kept, this.limit - sentAt)), 1);

    const first = await this.take(this.claims[0]!, lease);
    if (first.type === 'granted') this.firstKey = 'won';
    else if (this.firstKey === 'untouched' && errorOf(first)?.reached) this.firstKey = 'unsure';
    if (first.type !== 'granted') return this.refusal(first);
    const others = await Promise.all(this.claims.slice(1).map((claim) => this.take(claim, lease)));
    const refused = others.find((answer) => answer.type !== 'granted');
    if (refused) return this.refusal(refused);
    this.grants = [first, ...(others as KeyGranted[])];
    return { type: 'granted', sentAt, lease };
  }

  private refusal(answer: ParkAnswer | RedeemAnswer | undefined): Answer {
    // A made-up ticket can name any key, and must not learn what is there.
    if (answer?.type === 'failed' && answer.error.fault !== 'misuse') return answer;
    return { type: 'ended', error: new LockLostError('spent-ticket', { key: this.key }) };
  }

  /** A step of its own, as the ticket's expiry is gone once a resume has run, though its reply may be lost. */
  private async learnTimes(): Promise<ParkAnswer> {
    const { ticketOwner: owner, terms } = this;
    const { wheel, store } = this.call.context;
    const sentAt = wheel.now();
    const answer = await new Promise<ParkAnswer>((resolve) =>
      store.park({ ...this.claims[0]!, owner }, owner, 1, resolve),
    );
    if (answer.type !== 'held') return answer;
    this.limit = sentAt + answer.left + (terms.limitAfter ?? Infinity);
    if (answer.left > (terms.keepBefore ?? Infinity))
      this.keepUntil = wheel.now() + answer.left - terms.keepBefore!;
    this.timesKnown = true;
    return answer;
  }

  private take(claim: Claim, lease: number): Promise<RedeemAnswer> {
    const { store, holds } = this.call.context;
    return new Promise((resolve) =>
      store.redeem(this.ticketOwner, this.attemptAt(claim, lease), (answer) => {
        if (claim === this.claims[0]) this.era = holds.membership?.era;
        resolve(answer);
      }),
    );
  }

  private attemptAt(claim: Claim, lease: number): StoreAttempt {
    return { claim, lease, fencing: this.call.fencing, waits: false, follows: false };
  }
}
