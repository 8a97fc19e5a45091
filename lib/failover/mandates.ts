import { loadTime, storeTime } from '../common/shared-time.js';
import { SETTLED } from '../store/guard.js';
import type { Place, RosterSettings } from './roster.js';
import type { Seat } from './seat.js';

/** Lets the renewal thread act for a seat, on the one master where the main thread has recovered. */
export interface Mandate {
  readonly place: Place;
  readonly identity: string;
  readonly joinedAt: string;
  /** In shared memory, on the main thread's clock. */
  readonly times: BigInt64Array;
}

/** From when locks may be renewed, and `Infinity` once it is revoked; the seat's time of lapse; and the thread's. */
export const [RENEWS_FROM, LAPSES_AT, KEPT_UNTIL] = [0, 1, 2];

export interface Mandates {
  readonly settings: RosterSettings;
  readonly list: readonly Mandate[];
}

/** Keeps the mandates in step with the seats. */
export class MandateBook {
  private readonly bySeat = new Map<Seat, Mandate & { readonly term: number }>();

  constructor(
    private readonly settings: RosterSettings,
    private readonly publish: (mandates: Mandates) => void,
  ) {
    publish({ settings, list: [] });
  }

  /** Also gives each seat what the thread has added to its membership. */
  update(seats: readonly Seat[]): void {
    let changed = false;
    for (const [seat, { term, place, joinedAt, times }] of this.bySeat) {
      if (seat.joinedAt) seat.lapsesAt = Math.max(seat.lapsesAt, loadTime(times, KEPT_UNTIL));
      if (seats.includes(seat) && term === seat.term && place === seat.place && joinedAt === seat.joinedAt)
        continue;
      storeTime(times, RENEWS_FROM, Infinity);
      changed = this.bySeat.delete(seat);
    }
    for (const seat of seats.filter(({ checkedIn }) => checkedIn)) {
      const { place, joinedAt, term } = seat;
      const { identity, settledAt } = seat.stay!;
      if (!this.bySeat.has(seat)) {
        const times = new BigInt64Array(new SharedArrayBuffer(24));
        this.bySeat.set(seat, { place, identity, joinedAt: joinedAt!, term, times });
        changed = true;
      }
      const { times } = this.bySeat.get(seat)!;
      storeTime(times, RENEWS_FROM, seat.stage >= SETTLED ? 0 : settledAt);
      storeTime(times, LAPSES_AT, seat.lapsesAt);
    }
    if (changed) this.publish({ settings: this.settings, list: [...this.bySeat.values()] });
  }
}
