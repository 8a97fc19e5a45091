import type { Claim } from '../../store/lock-store.js';
import type { Expiry, RenewalResult, RenewalTerms } from '../thread-lease.js';
import { loadTime, storeTime } from '../../common/shared-time.js';

export const SLOTS_PER_PAGE = 256;

// Only the main thread leaves FREE, and only the worker enters RENEWING or leaves ABANDONED.
const [FREE, IN_USE, RENEWING, ABANDONED] = [0, 1, 2, 3];
const [NO_RESULT, CONFIRMED, REMOVED] = [0, 1, 2];

// A slot has these words, then these times, then the claim as JSON.
const [STATE, RESULT, CLAIM_BYTES, EVICTED] = [0, 1, 2, 3];
const [EXPIRES_AT, DEADLINE, LIMIT, WATCHDOG_TIMEOUT, MAX_BLOCK_TIME] = [2, 3, 4, 5, 6];
// The worker writes these.
const [RENEWED_AT, RENEWED_UNTIL, RENEWED_DEADLINE, RETRY_AT] = [7, 8, 9, 10];
const HEADER_BYTES = 88;

interface Page {
  readonly words: Int32Array;
  readonly times: BigInt64Array;
  readonly bytes: Buffer;
}

/** Slots come in powers of two, so that a short key does not take the room of the longest. */
export function slotSizeFor(claim: string): number {
  return 2 ** (32 - Math.clz32(HEADER_BYTES + Buffer.byteLength(claim) - 1));
}

/** Both threads number the slots in the order of their pages. */
export function addSlots(slots: Slot[], memory: SharedArrayBuffer): Slot[] {
  const page = {
    words: new Int32Array(memory),
    times: new BigInt64Array(memory),
    bytes: Buffer.from(memory),
  };
  const size = memory.byteLength / SLOTS_PER_PAGE;
  const added = Array.from(
    { length: SLOTS_PER_PAGE },
    (_, at) => new Slot(slots.length + at, page, at * size),
  );
  slots.push(...added);
  return added;
}

/** One hold in the memory that both threads share. Its times are on the main thread's clock. */
export class Slot {
  constructor(
    readonly id: number,
    private readonly page: Page,
    private readonly start: number,
  ) {}

  // The main thread's side.

  /** The worker does not renew it before the first `update`. */
  fill(claim: string): void {
    const { start, page } = this;
    page.bytes.fill(0, start + 4, start + HEADER_BYTES);
    page.words[this.word(CLAIM_BYTES)] = page.bytes.write(claim, start + HEADER_BYTES);
    Atomics.store(page.words, this.word(STATE), IN_USE);
  }

  update({ expiresAt, deadline, limit, watchdogTimeout, maxBlockTime }: RenewalTerms): void {
    this.setTime(LIMIT, limit);
    this.setTime(WATCHDOG_TIMEOUT, watchdogTimeout);
    this.setTime(EXPIRES_AT, expiresAt);
    this.setTime(DEADLINE, deadline);
    this.setTime(MAX_BLOCK_TIME, maxBlockTime);
  }

  takeResult(): RenewalResult | undefined {
    const result = Atomics.exchange(this.page.words, this.word(RESULT), NO_RESULT);
    if (result === NO_RESULT) return undefined;
    // The worker writes the deadline last, so this one never belongs to a later renewal than the expiry.
    const deadline = this.time(RENEWED_DEADLINE);
    // REMOVED is cleared like any result, as a recovery may write the lock again.
    const missing = result === REMOVED || Atomics.load(this.page.words, this.word(EVICTED)) === 1;
    return { deadline, expiresAt: this.time(RENEWED_UNTIL), missing };
  }

  /** False if a renewal is under way. Then the slot is free only once the worker says so. */
  vacate(): boolean {
    while (this.swap(STATE, IN_USE, FREE) !== IN_USE)
      if (this.swap(STATE, RENEWING, ABANDONED) === RENEWING) return false;
    return true;
  }

  /** The worker has died, perhaps in the midst of a renewal. */
  reclaim(): void {
    this.swap(STATE, RENEWING, IN_USE);
    this.swap(STATE, ABANDONED, FREE);
  }

  // The worker's side.

  get renewable(): boolean {
    const { words } = this.page;
    return (
      Atomics.load(words, this.word(STATE)) === IN_USE && Atomics.load(words, this.word(RESULT)) !== REMOVED
    );
  }

  /** Until `leave`, the slot passes to no other hold. */
  enter(): boolean {
    return this.swap(STATE, IN_USE, RENEWING) === IN_USE;
  }

  /** False if the hold has ended meanwhile, and the main thread waits to hear of the slot. */
  leave(): boolean {
    if (this.swap(STATE, RENEWING, IN_USE) === RENEWING) return true;
    Atomics.store(this.page.words, this.word(STATE), FREE);
    return false;
  }

  get claim(): Claim {
    const { bytes, words } = this.page;
    const from = this.start + HEADER_BYTES;
    return JSON.parse(bytes.toString('utf8', from, from + words[this.word(CLAIM_BYTES)]!)) as Claim;
  }

  /** The main thread's terms, with the expiry that the worker's own renewals have reached. */
  get terms(): RenewalTerms {
    return {
      maxBlockTime: this.time(MAX_BLOCK_TIME),
      deadline: Math.max(this.time(DEADLINE), this.time(RENEWED_DEADLINE)),
      expiresAt: Math.max(this.time(EXPIRES_AT), this.time(RENEWED_UNTIL)),
      watchdogTimeout: this.time(WATCHDOG_TIMEOUT),
      limit: this.time(LIMIT),
    };
  }

  get renewedAt(): number {
    return this.time(RENEWED_AT);
  }

  get retryAt(): number {
    return this.time(RETRY_AT);
  }

  set retryAt(time: number) {
    this.setTime(RETRY_AT, time);
  }

  confirm(sentAt: number, { expiresAt, deadline }: Expiry): void {
    this.setTime(RENEWED_AT, sentAt);
    this.setTime(RENEWED_UNTIL, Math.max(expiresAt, this.time(RENEWED_UNTIL)));
    this.setTime(RENEWED_DEADLINE, Math.max(deadline, this.time(RENEWED_DEADLINE)));
    this.swap(RESULT, NO_RESULT, CONFIRMED);
  }

  /** Called before `confirm`, whose result carries it. */
  reportEvicted(): void {
    Atomics.store(this.page.words, this.word(EVICTED), 1);
  }

  reportRemoved(): void {
    Atomics.store(this.page.words, this.word(RESULT), REMOVED);
  }

  private word(field: number): number {
    return this.start / 4 + field;
  }

  private swap(field: number, expected: number, next: number): number {
    return Atomics.compareExchange(this.page.words, this.word(field), expected, next);
  }

  private time(field: number): number {
    return loadTime(this.page.times, this.start / 8 + field);
  }

  private setTime(field: number, time: number): void {
    storeTime(this.page.times, this.start / 8 + field, time);
  }
}
