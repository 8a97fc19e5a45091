import { now } from '../common/clock.js';
import { timerFor } from '../common/timer.js';
import { type Answer, type Claim, NOT_HELD } from '../store/lock-store.js';
import type { Contender } from './contender.js';
import type { Hold } from './hold.js';
import type { Runtime } from './runtime.js';

const RETRY_DELAY = 250;
// How long Redis keeps a silent waiter in a queue: PATIENCE in the scripts.
const LIFE_OF_A_PLACE = 8000;

/** Gives locks back, and keeps trying in the background when the store is out of reach. */
export class Releaser {
  private retrying = 0;
  /** Callers that gave up while an attempt was under way. It may yet be granted. */
  private readonly expected = new Set<Contender>();

  constructor(private readonly runtime: Runtime) {}

  get idle(): boolean {
    return this.retrying === 0 && this.expected.size === 0;
  }

  release(hold: Hold, done: () => void): void {
    const { store, holds, lines } = this.runtime;
    const { claim, keepUntil } = hold;
    const line = claim.mode === 'exclusive' ? lines.exclusive(claim.key) : undefined;
    const answer: Answer = (error, reply, repeated) => {
      holds.remove(hold);
      // The work ended in time. So a missing lock is a loss only if neither our own resend nor expiry explains it.
      const gone = error
        ? error.fault === 'misuse'
        : reply === NOT_HELD && !repeated && now() < hold.expiresAt;
      if (gone) hold.lose('removed');
      else if (error)
        this.retryLater(claim, keepUntil, hold.expiresAt + this.runtime.settings.watchdogTimeout);
      // Callers may have lined up since the release was sent.
      const laterLine = lines.exclusive(claim.key);
      if (laterLine !== line) laterLine?.wake();
      done();
    };
    if (line) line.release(hold, timeUntil(keepUntil), answer);
    else store.release(claim, timeUntil(keepUntil), answer);
  }

  /** Removes whatever the store may have in the name of a caller that gave up. */
  abandon(claim: Claim, lease: number): void {
    this.retrying++;
    this.send(claim, 0, now() + Math.max(lease, LIFE_OF_A_PLACE));
  }

  expect(contender: Contender): void {
    this.expected.add(contender);
  }

  onExpected(contender: Contender): void {
    this.expected.delete(contender);
    contender.cleanUp();
  }

  private send(claim: Claim, keepUntil: number, giveUpAt: number): void {
    this.runtime.store.release(claim, timeUntil(keepUntil), (error) => {
      this.retrying--;
      if (error && error.fault !== 'misuse') this.retryLater(claim, keepUntil, giveUpAt);
    });
  }

  private retryLater(claim: Claim, keepUntil: number, giveUpAt: number): void {
    const { wheel, phase } = this.runtime;
    if (now() >= giveUpAt || phase === 'closing' || phase === 'closed') return;
    this.retrying++;
    wheel.schedule(
      timerFor(() => this.send(claim, keepUntil, giveUpAt)),
      now() + RETRY_DELAY,
    );
  }
}

function timeUntil(time: number): number {
  return time === 0 ? 0 : Math.max(Math.ceil(time - now()), 0);
}
