import { real } from '../../common/clock.js';
import { errorOf, type UpdateAnswer } from '../../store/answers.js';
import type { Holder } from '../../store/lock-store.js';
import type { RedisStore } from '../../store/redis-store.js';
import { latestThreadExpiry } from '../thread-lease.js';
import { deadlineOf, isRenewalDue, retryDelayOf } from '../lease.js';
import type { Setup } from './messages.js';
import { loadTime } from '../../common/shared-time.js';
import { addSlots, type Slot } from './slot.js';

const MISSED_BEATS = 2;

/** In the worker: renews the holds with `maxBlockTime` while the main thread is blocked. */
export class Renewer implements Holder {
  private readonly slots: Slot[] = [];
  private pace = Infinity;
  private timer: NodeJS.Timeout | undefined;
  /** When the store last said that it may have lost what it had acknowledged. */
  private doubtedAt = -Infinity;

  constructor(
    private readonly store: RedisStore,
    private readonly setup: Setup,
    private readonly onVacated: (slot: number) => void,
  ) {
    for (const page of setup.pages) this.addPage(page);
    this.setPace(setup.pace);
  }

  /** The main thread's heartbeat stops while it has no such hold. */
  get holding(): boolean {
    return this.pace < Infinity;
  }

  /** Whether the main thread has such holds, and has missed its heartbeat. */
  get mainIsBlocked(): boolean {
    return real.now() - this.turnedAt > this.pace * MISSED_BEATS;
  }

  doubt(): void {
    this.doubtedAt = real.now();
  }

  addPage(page: SharedArrayBuffer): void {
    addSlots(this.slots, page);
  }

  setPace(pace: number): void {
    real.clearInterval(this.timer);
    this.pace = pace;
    if (pace < Infinity) this.timer = real.setInterval(() => this.renewAll(), pace);
  }

  renewIfDue(id: number): void {
    const slot = this.slots[id]!;
    if (!slot.renewable || this.leaseDue(slot, real.now()) === 0) return;
    // A renewal that waited for the connection could go out after the hold's end, or reach past its limit.
    const connection = this.store.renewalConnection;
    if (!connection.ready) return connection.open();
    if (!slot.enter()) return;
    // Asked again, as until `enter` the slot could pass to another hold.
    const sentAt = real.now();
    const lease = this.leaseDue(slot, sentAt);
    if (lease === 0) return this.leave(slot);
    // With no depth: the main thread may change that at any time, over a connection of its own.
    this.store.update(slot.claim, undefined, lease, 'renewal', (answer) => {
      this.record(slot, answer, sentAt, lease);
      this.leave(slot);
    });
  }

  private get turnedAt(): number {
    return loadTime(this.setup.turnedAt, 0);
  }

  private renewAll(): void {
    if (this.mainIsBlocked) for (const { id } of this.slots) this.renewIfDue(id);
  }

  /** 0 if no renewal is due, or allowed. */
  private leaseDue(slot: Slot, time: number): number {
    const { terms } = slot;
    const { turnedAt, doubtedAt } = this;
    const { maxBlockTime, watchdogTimeout, deadline, expiresAt } = terms;
    if (maxBlockTime === 0 || time - turnedAt >= maxBlockTime || time >= deadline || time < slot.retryAt)
      return 0;
    const reach = latestThreadExpiry(terms, turnedAt);
    const lease = Math.min(watchdogTimeout, Math.ceil(reach - time));
    // A new master has to be given the expiry that the holder believes in.
    if (doubtedAt > Math.max(turnedAt, slot.renewedAt)) return Math.max(lease, Math.floor(expiresAt - time));
    return expiresAt < reach && isRenewalDue(expiresAt, watchdogTimeout, time) ? lease : 0;
  }

  private record(slot: Slot, answer: UpdateAnswer, sentAt: number, lease: number): void {
    const { deadline, watchdogTimeout } = slot.terms;
    const time = real.now();
    // The reply came after the deadline, so the hold is lost, though the main thread has not noticed yet.
    if (time >= deadline) return;
    if (answer.type === 'evicted') slot.reportEvicted();
    if (answer.type === 'held' || answer.type === 'evicted')
      slot.confirm(sentAt, { expiresAt: sentAt + lease, deadline: deadlineOf(sentAt, lease) });
    else if (answer.type === 'not-held' || errorOf(answer)?.fault === 'misuse') slot.reportRemoved();
    else slot.retryAt = time + retryDelayOf(watchdogTimeout);
  }

  private leave(slot: Slot): void {
    if (!slot.leave()) this.onVacated(slot.id);
  }
}
