import { fakeable } from '../../lib/common/clock.js';
import { UserCallbacks } from '../../lib/common/user-callbacks.js';
import { Engine } from '../../lib/engine.js';
import { type LockSettings, parseSettings } from '../../lib/settings.js';
import { LockService } from '../../lib/nest/lock.service.js';
import type { Claim, Reply } from '../../lib/store/lock-store.js';
import { MemoryStore } from '../../lib/addons/testing/memory/memory-store.js';
import { MemoryRenewer } from '../../lib/addons/testing/memory/memory-renewer.js';
import { TimingWheel } from '../../lib/watchdog/timing-wheel.js';
import { recordingLogger } from './apps.js';

const OPERATIONS = ['acquire', 'acquireAll', 'handOver', 'update', 'fence', 'release'] as const;

export interface Request {
  name: (typeof OPERATIONS)[number];
  releases?: Claim;
  acquires: Claim[];
  /** Runs it in the store. The reply goes to the caller, unless another receiver is given. */
  run(receiver?: Reply<any>): void;
  answer: Reply<any>;
}

/** A store in memory on which a test decides when, and whether, each operation runs. */
export function routedStore(route: (request: Request) => void): MemoryStore {
  const store = new MemoryStore();
  for (const name of OPERATIONS) {
    const operation = store[name].bind(store) as (...args: unknown[]) => void;
    store[name] = (...args) => {
      const answer = args.pop() as Reply<any>;
      const releases = name === 'release' || name === 'handOver' ? args[0] : undefined;
      const acquires = args.flat().flatMap((arg) => arg.claim ?? []);
      route({ name, releases, acquires, answer, run: (receiver = answer) => operation(...args, receiver) });
    };
  }
  return store;
}

export function serviceOn(store: MemoryStore, settings: LockSettings = {}) {
  const parsed = parseSettings({ shutdownTimeout: 0, ...settings });
  return new LockService(
    new Engine(
      parsed,
      store,
      new TimingWheel(fakeable),
      new UserCallbacks(recordingLogger()),
      new MemoryRenewer(store),
    ),
  );
}
