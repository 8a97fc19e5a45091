import type { Queue } from './queue.js';

export interface Timed {
  onTimer(): void;
}

/** A timer that can be scheduled many times. Only the timing wheel writes its fields. */
export class Timer {
  tick = 0;
  bucket: Queue<Timer> | undefined = undefined;
  previous: Timer | undefined = undefined;
  next: Timer | undefined = undefined;

  constructor(readonly target: Timed) {}
}

export interface Scheduler {
  /** Milliseconds on its monotonic clock. */
  now(): number;
  /** Fires the timer once, at or shortly after `at`. Replaces its earlier time. */
  schedule(timer: Timer, at: number): void;
  cancel(timer: Timer): void;
}

export function timerFor(onTimer: () => void): Timer {
  return new Timer({ onTimer });
}
