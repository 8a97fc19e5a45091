import { randomUUID } from 'node:crypto';
import { Logger } from '@nestjs/common';
import { fakeable } from '../../common/clock.js';
import { LockUsageError } from '../../common/errors.js';
import { UserCallbacks } from '../../common/user-callbacks.js';
import { LOG_CONTEXT } from '../../common/logger.js';
import type { LockMode } from '../../common/mode.js';
import { printAs } from '../../common/printed.js';
import { Engine } from '../../engine.js';
import { parseKey } from '../../lock/keys.js';
import { type LockOptions, parseOptions } from '../../lock/options.js';
import { usualSpelling } from '../../lock/spellings.js';
import { type LockSettings, parseSettings, type Settings } from '../../settings.js';
import type { CheckedOptions } from '../../nest/checked-options.js';
import { LockService } from '../../nest/lock.service.js';
import { SERVICE } from '../../nest/running-apps.js';
import { MemoryStore } from './memory/memory-store.js';
import { TimingWheel } from '../../watchdog/timing-wheel.js';
import { MemoryRenewer } from './memory/memory-renewer.js';

const FOR_EVER = 2 ** 42;

/** The real `LockService` on a store in memory, and the means to make trouble for it. */
export class LockTestKit {
  readonly locks: LockService;
  private readonly store = new MemoryStore();
  private readonly backgroundRenewer = new MemoryRenewer(this.store);
  private readonly engines: Engine[] = [];
  private readonly takenKeys: string[] = [];
  private application: LockSettings = {};

  /** `shutdownTimeout` defaults to 0 here, so that a lock that a test leaves held does not delay its end. */
  constructor(private readonly options: LockSettings = {}) {
    this.locks = this.replica();
  }

  /** Every key that was granted, re-entries included, in order. */
  get taken(): readonly string[] {
    return [...this.takenKeys];
  }

  /** Lets the `@DistributedLock` methods of an instance made with `new` use this kit. Returns the instance. */
  attach<T extends object>(instance: T): T {
    return Object.defineProperty(instance, SERVICE, {
      value: this.locks,
      configurable: true,
      writable: true,
    });
  }

  /** Another service on the same store, as a second replica of the application would have. */
  replica(): LockService {
    // A process that only holds locks in memory has no reason to stay alive for them.
    const wheel = new TimingWheel(fakeable, () => engine.calls.size > 0 || engine.calls.phase === 'closing');
    const engine: Engine = new Engine(
      this.settings(),
      this.store,
      wheel,
      new UserCallbacks(new Logger(LOG_CONTEXT)),
      this.backgroundRenewer,
    );
    engine.events.events$.subscribe(
      (event) => event.type === 'acquired' && this.takenKeys.push(...event.keys),
    );
    this.engines.push(engine);
    return new LockService(engine);
  }

  /** Holds the key as another process would, until the function that it returns is called. */
  makeBusy<Mode extends LockMode = LockMode, Permits = never>(
    key: string,
    options?: CheckedOptions<
      Pick<LockOptions, 'mode' | 'permits' | 'weight' | 'strictPermits'>,
      Mode,
      Permits
    >,
  ): () => void {
    const { mode, permits, share } = parseOptions(options, parseKey(key));
    const claim = { key: usualSpelling(key), owner: `${randomUUID()}:1`, mode, permits, share };
    const attempt = { claim, lease: FOR_EVER, fencing: false, waits: false, follows: false };
    if (this.store.change(claim.key, (lock) => lock.acquire(attempt)).type === 'busy') {
      throw new LockUsageError('makeBusy found it held already', { key });
    }
    return () => {
      this.store.change(claim.key, (lock) => lock.release(claim, 0));
      this.store.announce(claim.key);
    };
  }

  /** Takes a held lock away from its holders, who hear of it at once. */
  lose(key: string): void {
    const holds = this.engines.flatMap((engine) => engine.holds.of(key));
    if (holds.length === 0) throw new LockUsageError('lose found nobody holding it', { key });
    this.store.clear(key);
    for (const hold of holds) hold.lose('removed');
    // Logged now, as a timer that is pending when the test switches its timers would stall the wheel.
    for (const engine of this.engines) engine.losses.flush();
  }

  /** Calls fail at once with `LockUnavailableError`, and renewals fail, until the function that it returns is called. */
  makeUnavailable(): () => void {
    this.store.available = false;
    return () => void (this.store.available = true);
  }

  /** Shuts the kit's services down. The testing module does it when the application closes. */
  async close(): Promise<void> {
    await Promise.all(this.engines.map((engine) => engine.close()));
  }

  /** @internal Takes on the options of the real module. The kit's own win. */
  standIn(application: LockSettings): LockService {
    parseSettings(application);
    this.application = application;
    Object.assign(this.locks.engine.settings, this.settings());
    return this.locks;
  }

  private settings(): Settings {
    return parseSettings({ ...this.application, shutdownTimeout: 0, ...this.options });
  }
}

printAs(LockTestKit, ({ locks }) => ({ locks }));
