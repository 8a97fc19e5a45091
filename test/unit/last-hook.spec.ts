import { jest } from '@jest/globals';
import { real } from '../../lib/common/clock.js';
import { WatchdogService } from '../../lib/index.js';
import { LastHook } from '../../lib/nest/module/last-hook.js';
import { LockTestKit } from '../../lib/addons/testing/index.js';
import { failure, until } from '../support/async.js';

afterEach(() => void jest.restoreAllMocks());

it('closes by itself if Nest never calls the last hook', async () => {
  const { locks } = new LockTestKit();
  const lastHook = new LastHook();
  const watchdog = Object.assign(new WatchdogService(locks), { lastHook });
  const timers = jest.spyOn(real, 'setInterval');
  await lastHook.reach({});
  await watchdog.onApplicationShutdown();
  expect(await locks.withLock('key', () => 'granted', { waitTime: 0 })).toBe('granted');

  (timers.mock.calls[0]![0] as () => void)();
  await until(() => locks.engine.calls.phase === 'closed');
  expect((await failure(locks.acquire('key'))).message).toContain('shutting down');
});
