import type { Attempt, Claim } from '../store/lock-store.js';
import type { Call } from './call.js';
import type { Line } from './line.js';
import { Wait } from './wait.js';

/** A new owner's wait for a key. */
export class Contender extends Wait {
  readonly claim: Claim;
  previous: Contender | undefined = undefined;
  next: Contender | undefined = undefined;
  /** An attempt is under way. */
  asking = false;
  /** The store may have something in this owner's name: a place in a queue, or a grant that went unheard. */
  leftTraces = false;
  private readonly line: Line;

  constructor(call: Call, key: string, owner: string) {
    super(call, key);
    this.claim = { key, owner, mode: call.options.mode, permits: call.options.permits };
    this.line = call.runtime.lines.for(this.claim);
  }

  start(): void {
    this.line.join(this);
  }

  beginAttempt(follows: boolean): Attempt {
    const { call, claim } = this;
    const queues = claim.mode !== 'exclusive' && claim.mode !== 'semaphore';
    const waits = queues && !call.expired;
    this.asking = true;
    return {
      claim,
      lease: Math.min(call.lease, call.options.maxHoldTime),
      fencing: call.fencing,
      waits,
      follows,
    };
  }

  /** Only once no attempt is under way, or the release could overtake it. */
  cleanUp(): void {
    if (this.leftTraces && !this.asking) this.call.runtime.releaser.abandon(this.claim, this.call.lease);
  }

  protected onDeadline(): void {
    this.line.askForTheLastTime(this);
  }

  protected withdraw(): void {
    if (this.asking) this.call.runtime.releaser.expect(this);
    this.cleanUp();
    this.line.leave(this);
  }
}
