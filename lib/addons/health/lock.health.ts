import { Inject, Injectable } from '@nestjs/common';
import { type HealthIndicatorResult, HealthIndicatorService } from '@nestjs/terminus';
import { messageOf } from '../../common/errors.js';
import { LockService } from '../../nest/lock.service.js';

/** A Terminus indicator. List it in the providers of a module that imports `TerminusModule`. */
@Injectable()
export class LockHealthIndicator {
  constructor(
    @Inject(LockService) private readonly locks: LockService,
    @Inject(HealthIndicatorService) private readonly health: HealthIndicatorService,
  ) {}

  /** Up if a lock can be taken and released now, or only `safeFailover` has paused that. */
  async isHealthy(key = 'locks'): Promise<HealthIndicatorResult> {
    const { engine } = this.locks;
    const indicator = this.health.check(key);
    try {
      await engine.operations.probe(engine.newOwner(), engine.settings.storeTimeout);
      const { holds, calls } = engine;
      const paused = holds.membership?.pause;
      const safeFailover = holds.membership ? (holds.membership.obstacle ?? 'on') : 'off';
      return indicator.up({
        heldKeys: holds.keyCount,
        waiters: calls.size,
        safeFailover,
        ...(paused && { paused }),
      });
    } catch (error) {
      return indicator.down({ message: messageOf(error) });
    }
  }
}
