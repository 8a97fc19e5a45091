import {
  type BeforeApplicationShutdown,
  Inject,
  Injectable,
  type OnApplicationBootstrap,
  type OnApplicationShutdown,
} from '@nestjs/common';
import { real } from '../../common/clock.js';
import { LastHook } from './last-hook.js';
import { LockService } from '../lock.service.js';
import { engineOf, markApp } from '../running-apps.js';

const LONGEST_LATER_HOOKS = 30_000;

/** Ties the timing wheel, which renews held locks, and the connection to the application's life. */
@Injectable()
export class WatchdogService
  implements OnApplicationBootstrap, BeforeApplicationShutdown, OnApplicationShutdown
{
  /** @internal */
  @Inject(LastHook) private readonly lastHook: LastHook = new LastHook();

  constructor(@Inject(LockService) private readonly locks: LockService) {
    const engine = engineOf(locks);
    if (engine) markApp(engine, 'booting');
  }

  /** Whether the wheel's timer is set. It stops by itself while no lock is held or awaited. */
  get running(): boolean {
    return this.locks.engine.watchdog.wheel.running;
  }

  /** How many keys this process holds. */
  get heldKeys(): number {
    return this.locks.engine.watchdog.holds.keyCount;
  }

  // An earlier lock connects by itself. Otherwise a boot that fails leaves no socket to keep the process alive.
  onApplicationBootstrap(): void {
    const engine = engineOf(this.locks);
    if (!engine) return;
    markApp(engine, 'running');
    engine.store.open();
  }

  beforeApplicationShutdown(): void {
    engineOf(this.locks)?.drain();
  }

  // Not in an earlier hook, as requests that Nest drains still need their locks. Holders are waited for here, before
  // the modules that they use may close. The connections stay for those modules' own hooks.
  async onApplicationShutdown(): Promise<void> {
    const engine = engineOf(this.locks);
    if (!engine) return;
    await engine.settle();
    const close = async (): Promise<void> => {
      real.clearInterval(fallback);
      await engine.close();
      markApp(engine, 'stopped');
    };
    // Nest 10 and 11 call no further hook once one has thrown, and the connections would keep the process alive.
    const fallback = real.setInterval(() => engine.idle && void close(), LONGEST_LATER_HOOKS).unref();
    await this.lastHook.defer(close);
  }
}
