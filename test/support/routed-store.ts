import { Engine } from '../../lib/locking/engine.js';
import { type LockSettings, parseSettings } from '../../lib/locking/settings.js';
import { LockService } from '../../lib/nest/lock.service.js';
import type { Answer, LockStore } from '../../lib/store/lock-store.js';
import { MemoryStore } from '../../lib/store/memory/memory-store.js';
import { TimingWheel } from '../../lib/watchdog/timing-wheel.js';
import { recordingLogger } from './apps.js';

const OPERATIONS = ['acquire', 'handOver', 'update', 'fence', 'release'] as const;

export interface Request {
  name: (typeof OPERATIONS)[number];
  /** Runs it in the store. The reply goes to the caller, unless another receiver is given. */
  run(receiver?: Answer): void;
  answer: Answer;
}

/** A store in memory on which a test decides when, and whether, each operation runs. */
export function routedStore(route: (request: Request) => void): MemoryStore {
  const store = new MemoryStore();
  for (const name of OPERATIONS) {
    const operation = store[name].bind(store) as (...args: unknown[]) => void;
    store[name] = (...args) => {
      const answer = args.pop() as Answer;
      route({ name, answer, run: (receiver = answer) => operation(...args, receiver) });
    };
  }
  return store;
}

export function serviceOn(store: LockStore, settings: LockSettings = {}) {
  const parsed = parseSettings({ shutdownTimeout: 0, ...settings });
  return new LockService(new Engine(parsed, store, new TimingWheel(), recordingLogger()));
}
