import { Call, shuttingDown } from '../call.js';
import { reasonOf } from '../calls.js';
import type { HeldLock } from '../held-lock.js';
import { type CallOptions, type LockOptions, parseOptions } from '../options.js';
import { usualSpelling } from '../spellings.js';
import type { TicketContext } from './context.js';
import { Redemption } from './redemption.js';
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

export function resume(context: TicketContext, ticket: string, given: unknown): Promise<HeldLock> {
  return new Promise((resolve, reject) => {
    const own = parseOptions(given, undefined, RESUME_OPTIONS);
    const terms = readTicket(ticket);
    const options = {
      ...own,
      ...terms.kind,
      fencing: terms.fenced || own.fencing,
      spellings: spellingsOf(terms),
    };
    new ResumeCall(context, terms, ownerOf(ticket), options, (lock) => resolve(lock!), reject).start();
  });
}

/** A ticket does not say which key each belongs to. With several that differ by more than case, the first stands in. */
function spellingsOf({ keys, spellings }: TicketTerms): CallOptions['spellings'] {
  if (!spellings) return undefined;
  const written = keys.filter((key) => !spellings.includes(key));
  const byUsual = new Map(written.map((key) => [usualSpelling(key), key]));
  return new Map(spellings.map((key) => [key, byUsual.get(key) ?? written[0]!]));
}

/** A call like any other to signals, scopes, observers and the shutdown, but it gets its keys from a ticket. */
class ResumeCall extends Call {
  constructor(
    private readonly tickets: TicketContext,
    private readonly terms: TicketTerms,
    private readonly bearer: string,
    options: CallOptions,
    resolve: (lock: HeldLock | null) => void,
    reject: (error: unknown) => void,
  ) {
    super(tickets, { keys: terms.keys, options }, 'throw', resolve, reject);
  }

  override get restartable(): boolean {
    return false;
  }

  protected override takeNextKey(): void {
    const { tickets, terms, bearer } = this;
    if (this.cancelled) return this.onFailed(reasonOf(this.signal!));
    if (this.shutOut) return this.onFailed(shuttingDown(terms.keys[0]));
    this.owner = tickets.newOwner();
    (this.wait = new Redemption(this, terms, bearer, this.owner, tickets)).start();
  }
}
