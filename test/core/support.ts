import { type LockService, WatchdogService } from '../../lib/index.js';
import { sleep, until } from '../support/async.js';
import { keysOn } from '../support/faults.js';

export const thrower = (message: string) => (): never => {
  throw new Error(message);
};

/** The promise's outcome. A hang fails the test, also under fake timers. */
export async function ended<T>(promise: Promise<T>): Promise<T> {
  const finished = new AbortController();
  const hang = sleep(10_000, undefined, { signal: finished.signal }).then(thrower('The call hangs'));
  try {
    return await Promise.race([promise, hang]);
  } finally {
    finished.abort();
  }
}

export function eventsOf(locks: LockService) {
  const events: any[] = [];
  locks.events$.subscribe((event) => events.push(event));
  return events;
}

export async function expectNothingLeft(app, { admin }) {
  await until(async () => (await keysOn({ admin })).length === 0, { what: 'an empty Redis' });
  const watchdog = app.get(WatchdogService);
  await until(() => !watchdog.running, { what: 'the last timer to end' });
  expect(watchdog.heldKeys).toBe(0);
}
