import {
  type BeforeApplicationShutdown,
  Inject,
  Injectable,
  type OnApplicationShutdown,
  type OnModuleInit,
} from '@nestjs/common';
import { LockService } from './lock.service.js';
import { markApp } from './running-apps.js';

/** Ties the timing wheel, which renews held locks, and the connection to the application's life. */
@Injectable()
export class WatchdogService implements OnModuleInit, BeforeApplicationShutdown, OnApplicationShutdown {
  constructor(@Inject(LockService) private readonly locks: LockService) {
    // `engine` is missing where a test has replaced the service with a mock.
    if (locks.engine) markApp(locks.engine, 'booting');
  }

  /** Whether the wheel's timer is set. It stops by itself while no lock is held or awaited. */
  get running(): boolean {
    return this.locks.engine.wheel.running;
  }

  /** How many keys this process holds. */
  get heldKeys(): number {
    return this.locks.engine.holds.keyCount;
  }

  onModuleInit(): void {
    const { engine } = this.locks;
    if (!engine) return;
    markApp(engine, 'running');
    engine.store.open();
  }

  beforeApplicationShutdown(): void {
    this.locks.engine?.drain();
  }

  // The last hook, as requests that Nest drains before it still need their locks.
  async onApplicationShutdown(): Promise<void> {
    const { engine } = this.locks;
    if (!engine) return;
    await engine.close();
    markApp(engine, 'stopped');
  }
}
