/** What another thread needs to read the same time. */
export interface SharedClock {
  /** The process's uptime when the monotonic clock read 0. */
  readonly origin: number;
  readonly offsets: Float64Array;
}

// What is added to each clock to give the time. Each is set whole and without the other, so threads need no lock.
const [MONOTONIC, WALL] = [0, 1];
// The wall clock has whole milliseconds, or coarser ones. A lease's safety margin covers this much.
const TOLERANCE = 20;
const TRIES = 5;

/**
 * Milliseconds that have passed by either of two clocks. The monotonic one stands still while a machine is suspended,
 * though leases run out in Redis, so the time jumps ahead with the wall clock. It does not follow that one back.
 */
export class ElapsedTime {
  private offsets: Float64Array = new Float64Array(new SharedArrayBuffer(16));
  /** How far this thread's monotonic clock is behind that of the thread that made `offsets`. */
  private lag = 0;

  constructor(
    private readonly monotonic: () => number,
    private readonly wall: () => number,
  ) {
    this.offsets[WALL] = monotonic() - wall();
  }

  now(): number {
    const { offsets } = this;
    const skipped = offsets[MONOTONIC]!;
    // The wall clock first, so that a thread that is descheduled between the readings sees no jump ahead.
    const byWall = offsets[WALL]! + this.wall();
    const monotonic = this.monotonic() + this.lag;
    const time = monotonic + skipped;
    if (byWall > time + TOLERANCE) {
      offsets[MONOTONIC] = Math.max(byWall - monotonic, offsets[MONOTONIC]!);
      return byWall;
    }
    // If the wall clock has stepped back, the next suspension counts from there. It is read again, to be sure.
    if (byWall < time - TOLERANCE) {
      const offset = time - this.wall();
      if (offset > offsets[WALL]! + TOLERANCE) offsets[WALL] = offset;
    }
    return time;
  }

  share(): SharedClock {
    return { origin: this.origin(), offsets: this.offsets };
  }

  /** From now on, this gives the time of the thread that has shared its clock. */
  follow({ origin, offsets }: SharedClock): void {
    this.lag = this.origin() - origin;
    this.offsets = offsets;
  }

  /** All threads share the uptime, and no fake timer replaces it. */
  private origin(): number {
    // The thread may be descheduled between the two readings, which only ever makes the difference smaller.
    return Math.max(...Array.from({ length: TRIES }, () => process.uptime() * 1000 - this.monotonic()));
  }
}
