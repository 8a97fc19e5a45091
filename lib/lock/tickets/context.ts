import type { CallContext } from '../call.js';
import type { Holds } from '../../watchdog/holds.js';
import type { Releaser } from '../../watchdog/releaser.js';
import type { LockStore } from '../../store/lock-store.js';

/** What tickets need of a service. */
export interface TicketContext extends CallContext {
  readonly store: LockStore;
  readonly holds: Holds;
  readonly releaser: Releaser;
}
