import { real } from '../../common/clock.js';
import type { Claim } from '../../store/lock-store.js';
import type { RenewalResult, RenewalTerms, ThreadLease } from '../thread-lease.js';
import { Heartbeat } from './heartbeat.js';
import type { RenewalThread } from './renewal-thread.js';
import { addSlots, type Slot, SLOTS_PER_PAGE, slotSizeFor } from './slot.js';

/** The main thread's side of the shared memory, which outlasts any one worker. A short hold costs no message. */
export class SharedLeases {
  readonly heartbeat: Heartbeat = new Heartbeat(this);
  readonly pages: SharedArrayBuffer[] = [];
  private readonly slots: Slot[] = [];
  private readonly freeBySize = new Map<number, Slot[]>();
  /** By slot: those that ended while the worker was renewing them. */
  private readonly abandoned = new Map<number, SharedLease>();
  private open = 0;

  constructor(private readonly thread: RenewalThread) {}

  get inUse(): boolean {
    return this.open > 0;
  }

  add(claim: Claim): ThreadLease {
    const text = JSON.stringify(claim);
    const free = this.freeSlots(slotSizeFor(text));
    const slot = free.pop()!;
    slot.fill(text);
    this.open++;
    // The event loop has just turned, as a grant has arrived.
    this.heartbeat.beat();
    return new SharedLease(this, slot, free);
  }

  hurry(slot: Slot): void {
    this.thread.post({ type: 'urgent', slot: slot.id });
  }

  remove(lease: SharedLease, slot: Slot): void {
    this.open--;
    if (slot.vacate()) lease.onVacated();
    else this.abandoned.set(slot.id, lease);
  }

  onVacated(id: number): void {
    const lease = this.abandoned.get(id);
    this.abandoned.delete(id);
    lease?.onVacated();
  }

  onWorkerGone(): void {
    for (const slot of this.slots) slot.reclaim();
    for (const id of [...this.abandoned.keys()]) this.onVacated(id);
  }

  onBeat(): void {
    this.thread.ensureStarted();
  }

  onPace(pace: number): void {
    this.thread.post({ type: 'pace', pace });
  }

  /** Adds a page if no slot of this size is free. */
  private freeSlots(size: number): Slot[] {
    const free = this.freeBySize.get(size) ?? [];
    if (free.length > 0) return free;
    const page = new SharedArrayBuffer(size * SLOTS_PER_PAGE);
    this.pages.push(page);
    this.thread.post({ type: 'page', page });
    free.push(...addSlots(this.slots, page));
    this.freeBySize.set(size, free);
    return free;
  }
}

class SharedLease implements ThreadLease {
  private state: 'new' | 'updated' | 'ended' | 'vacated' = 'new';
  private onRenewalOver: (() => void) | undefined = undefined;
  // Hidden from printers, as they lead to every other hold.
  readonly #leases: SharedLeases;
  readonly #slot: Slot;
  readonly #free: Slot[];

  constructor(leases: SharedLeases, slot: Slot, free: Slot[]) {
    this.#leases = leases;
    this.#slot = slot;
    this.#free = free;
  }

  update(terms: RenewalTerms): void {
    if (this.ended) return;
    this.#slot.update(terms);
    this.#leases.heartbeat.keepUpWith(terms.watchdogTimeout);
    // If a block delayed the grant, its lease could end before the worker notices the next block.
    if (this.state === 'new' && terms.deadline - real.now() < terms.watchdogTimeout / 2)
      this.#leases.hurry(this.#slot);
    this.state = 'updated';
  }

  takeResult(): RenewalResult | undefined {
    return this.ended ? undefined : this.#slot.takeResult();
  }

  end(): void {
    if (this.ended) return;
    this.state = 'ended';
    this.#leases.remove(this, this.#slot);
  }

  afterRenewal(done: () => void): void {
    if (this.state === 'vacated') done();
    else this.onRenewalOver = done;
  }

  onVacated(): void {
    this.state = 'vacated';
    this.#free.push(this.#slot);
    this.onRenewalOver?.();
  }

  private get ended(): boolean {
    return this.state === 'ended' || this.state === 'vacated';
  }
}
