import type { Scheduler } from '../common/timer.js';
import type { LockStore } from '../store/lock-store.js';
import type { EventStream } from './event-stream.js';
import type { Holds } from './holds.js';
import type { Lines } from './lines.js';
import type { LossLog } from './loss-log.js';
import type { Releaser } from './releaser.js';
import type { Settings } from './settings.js';
import type { Waits } from './waits.js';

/** What the parts of one `LockService` share. */
export interface Runtime {
  readonly settings: Settings;
  readonly store: LockStore;
  readonly wheel: Scheduler;
  readonly holds: Holds;
  readonly lines: Lines;
  readonly waits: Waits;
  readonly releaser: Releaser;
  readonly events: EventStream;
  readonly losses: LossLog;
  readonly phase: 'running' | 'draining' | 'closing' | 'closed';
  newOwner(): string;
}
