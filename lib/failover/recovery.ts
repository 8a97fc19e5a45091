import { real } from '../common/clock.js';
import type { LockLostReason } from '../common/errors.js';
import { weightOf } from '../common/mode.js';
import type { Hold } from '../watchdog/hold.js';
import type { Holds } from '../watchdog/holds.js';
import type { Failed, UpdateAnswer } from '../store/answers.js';
import type { Batcher } from '../store/batcher.js';
import { KNOWN } from '../store/guard.js';
import { type Layout, type Operation, shareOf, sizeOf } from '../store/modes.js';
import { readUpdate } from '../store/replies.js';
import { SCRIPTS } from '../store/scripts.js';
import { deadlineOf } from '../watchdog/lease.js';
import type { Master } from './master-session.js';
import type { RosterSettings, RosterView } from './roster.js';
import { isTicketField } from '../store/ticket-fields.js';

/** Selects the keys of one master. */
export type KeyFilter = (key: string) => boolean;
type RetakeAnswer = { readonly type: 'answered'; readonly inTheWay: string[] } | Failed;

interface Retake {
  readonly hold: Hold;
  /** Only what `holdAtLeast` has left is to be stored. Until its release has run, a hold keeps its whole lease. */
  readonly released: boolean;
  readonly inTheWay: string[];
}

// Few enough to be answered within any `storeTimeout`.
const PERMITS_AT_ONCE = 1024;
// How long a hold must outlast the time in which renewals are held back.
const TIME_TO_RENEW = 2000;

/** Writes this process's holds again on a new master, and gives them up when its membership lapses. */
export class Recovery {
  /** Holds that are never written again, not even their rest of `holdAtLeast`: others may have had their keys. */
  readonly forfeited = new WeakMap<object, LockLostReason>();
  /** The master on which each hold was written last, so that a failed recovery goes on where it stopped. */
  private readonly written = new WeakMap<Hold, Master>();

  constructor(
    private readonly holds: Holds,
    private readonly batcher: Batcher,
    private readonly settings: RosterSettings,
  ) {}

  /**
   * Writes the holds, and in further rounds removes the stale holders that were in their way.
   * `readRoster` rejects unless grants are still paused on the same master.
   */
  async run(affects: KeyFilter, master: Master, readRoster: () => Promise<RosterView>): Promise<void> {
    const missing = this.stored(affects).filter((hold) => this.written.get(hold) !== master);
    const unreleased = new Set(this.holds.all());
    let pending = missing.map((hold): Retake => ({ hold, released: !unreleased.has(hold), inTheWay: [] }));
    while (pending.length > 0) {
      const blocked = await this.retakeAll(pending, master);
      // Read after the writes, so that it lists every process whose hold was in our way.
      const others = (await readRoster()).members.map((member) => member.split(',')[0]);
      const members = new Set([this.settings.process, ...others]);
      pending = blocked.filter(({ hold, inTheWay }) => {
        const mayBeStale = (field: string): boolean =>
          members.has(field.split(':')[0]) ||
          isTicketField(field) ||
          field.replace(/:write$/, '') === hold.ticket;
        if (hold.hadGap || !inTheWay.every(mayBeStale)) this.giveUp(hold);
        else if (isTrusted(hold)) return true;
        // This hold has ended, perhaps before the others began. Its release must not report a loss.
        else hold.expiresAt = Math.min(hold.expiresAt, real.now());
        return false;
      });
    }
  }

  /** Verifies the holds once grants are open. That finds those that were not written again, or were displaced since. */
  verify(affects: KeyFilter): void {
    this.holds.doubt(affects);
  }

  /** By default, a hold that is meant to outlast the membership's lease goes on by its own. */
  onLapse(affects: KeyFilter): void {
    const { strict, lease } = this.settings;
    const holds = this.stored(affects);
    const goesOn = (hold: Hold): boolean => !strict && (hold.longestLease > lease || hold.maxBlockTime > 0);
    for (const hold of holds) hold.hadGap = true;
    this.forfeit(
      holds.filter((hold) => !goesOn(hold)),
      'not-renewed',
    );
  }

  /** Grants opened during the recovery, so a rival may have come and gone. A strict policy has no `check` that would show it. */
  onOpenedEarly(affects: KeyFilter): void {
    if (this.settings.strict) this.forfeit(this.stored(affects), 'removed');
  }

  private forfeit(holds: Hold[], reason: LockLostReason): void {
    // All are marked first, as the loss listeners of one hold may look at another.
    for (const hold of holds) this.forfeited.set(hold, reason);
    for (const hold of holds) if (hold.leased) hold.lose(reason);
  }

  /** A hold that has ended hears of it from its release, or from the check of its remainder. */
  private giveUp(hold: Hold): void {
    if (hold.leased) hold.lose('removed');
  }

  private stored(affects: KeyFilter): Hold[] {
    return this.holds.stored().filter((hold) => affects(hold.claim.key) && !this.forfeited.has(hold));
  }

  /** Returns the holds that found another holder in their way. */
  private async retakeAll(retakes: Retake[], master: Master): Promise<Retake[]> {
    const blocked: Retake[] = [];
    for (let next = 0; next < retakes.length;) {
      const sent: Promise<void>[] = [];
      for (let permits = 0; permits < PERMITS_AT_ONCE && next < retakes.length;) {
        const retake = retakes[next++]!;
        permits += weightOf(retake.hold.claim);
        sent.push(
          this.recover(retake, master).then((inTheWay) => {
            if (inTheWay.length > 0) blocked.push({ ...retake, inTheWay });
          }),
        );
      }
      // Waits for all before it throws, or a write that is being resent could arrive after its hold's release.
      await Promise.allSettled(sent);
      await Promise.all(sent);
    }
    return blocked;
  }

  /** Returns the fields of the holders that are in its way. */
  private async recover(retake: Retake, master: Master): Promise<string[]> {
    const { hold, inTheWay: stale } = retake;
    if (!this.settings.strict && stale.length === 0 && !(await this.check(retake, master))) return [];
    const sentAt = real.now();
    const lease = this.leaseOf(retake, master);
    if (lease <= 0) return [];
    const answer = await this.retake(hold, lease, stale);
    if (answer.type === 'failed') {
      if (answer.error.fault !== 'misuse') throw answer.error;
      this.giveUp(hold);
      return [];
    }
    if (answer.inTheWay.length > 0) return answer.inTheWay;
    this.written.set(hold, master);
    if (!this.settings.strict)
      hold.reserved = { expiresAt: sentAt + lease, deadline: deadlineOf(sentAt, lease) };
    return [];
  }

  /**
   * Tells the holder if its lock is missing, as a client that takes no part may have had it. That takes a step of its
   * own: the answer to a retake can get lost, and the next would find the lock. Says whether to write the hold again.
   */
  private async check(retake: Retake, master: Master): Promise<boolean> {
    const { hold } = retake;
    const { claim, keepUntil = 0 } = hold;
    // The answer to the release of a hold that has ended tells whether the lock was there, so it must not be written.
    const isOver = (): boolean => !hold.leased && keepUntil <= real.now();
    if (isOver()) return false;
    const lease = this.leaseOf(retake, master);
    if (lease <= 0) return false;
    const build = ({ names, modes }: Layout): Operation =>
      modes[claim.mode].update(names.lock(claim.key), claim, String(lease), undefined);
    const answer = await new Promise<UpdateAnswer>((resolve) =>
      this.batcher.add(build, readUpdate, resolve, sizeOf(claim), KNOWN),
    );
    if (answer.type === 'failed' && answer.error.fault === 'transient') throw answer.error;
    if (answer.type === 'held') return true;
    if (isOver()) return false;
    hold.interrupt('removed');
    return true;
  }

  /** 0 or less for a hold that is not to be written. */
  private leaseOf({ hold, released }: Retake, { settledAt }: Master): number {
    // Read first, as the getter takes in the renewals of the thread.
    const { leased } = hold;
    if (hold.lost || this.forfeited.has(hold)) return 0;
    // A short lease may end while renewals are held back. Its holder is told then, but its work may go on.
    const reserves = leased && hold.renewed && !this.settings.strict;
    const reserve = reserves ? Math.min(settledAt + TIME_TO_RENEW, hold.limit) : 0;
    return Math.ceil(Math.max(released ? endOfRemainder(hold) : hold.furthestExpiry, reserve) - real.now());
  }

  private retake(hold: Hold, lease: number, stale: string[]): Promise<RetakeAnswer> {
    const { claim, ticket = '' } = hold;
    const { writes, reads } = hold.storedDepth;
    const mode = claim.mode === 'write' && writes === 0 ? 'read' : claim.mode;
    const terms = [mode, String(writes), String(reads), String(claim.permits), shareOf(claim)];
    const build = ({ names }: Layout): Operation => {
      const lock = names.lock(claim.key);
      const args = [claim.owner, String(lease), names.readScope(lock), ticket, stale.join(' '), ...terms];
      return { script: SCRIPTS.retake, keys: [lock], args };
    };
    const read = (inTheWay: string[]): RetakeAnswer => ({ type: 'answered', inTheWay });
    return new Promise((resolve) => this.batcher.add(build, read, resolve, sizeOf(claim), KNOWN));
  }
}

function endOfRemainder({ expiresAt, keepUntil }: Hold): number {
  return Math.min(expiresAt, keepUntil!);
}

/** Whether the hold has been unbroken, so that any conflicting holder in Redis must be older, and stale. */
function isTrusted(hold: Hold): boolean {
  if (hold.leased) return !hold.hadGap;
  const { grantedAt, keepUntil, lost } = hold;
  return (
    !lost && keepUntil !== undefined && real.now() < deadlineOf(grantedAt, endOfRemainder(hold) - grantedAt)
  );
}
