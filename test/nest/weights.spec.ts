import { DistributedLock, LockBusyError, LockUsageError } from '../../lib/index.js';
import { LockTestKit } from '../../lib/addons/testing/index.js';
import { closeAfterTest } from '../support/apps.js';
import { failure } from '../support/async.js';

const pool = { mode: 'semaphore', permits: 5 } as const;
const startKit = () => closeAfterTest(new LockTestKit({ waitTime: 0 }));

class Renderer {
  @DistributedLock('pdf', { ...pool, weight: '3', strictPermits: false })
  async render() {
    return 'rendered';
  }
}

test('the decorator and makeBusy take a weight, and permits that differ', async () => {
  const kit = startKit();
  const renderer = kit.attach(new Renderer());
  kit.makeBusy('pdf', { ...pool, permits: 9, weight: 2, strictPermits: false });
  expect(await renderer.render()).toBe('rendered');
  const free = kit.makeBusy('pdf', { ...pool, strictPermits: false });
  expect(await failure(renderer.render())).toBeInstanceOf(LockBusyError);
  free();
  expect(await renderer.render()).toBe('rendered');
});

test('a scope keeps the weight of its first call', async () => {
  const kit = startKit();
  const [{ locks }, other] = [kit, kit.replica()];
  const take = (weight: number) => locks.withLock('pdf', () => {}, { ...pool, weight });
  await locks.scope(async () => {
    await take(3);
    await take(2);
    expect(await failure(take(4))).toBeInstanceOf(LockUsageError);
    expect(await other.tryAcquire('pdf', { ...pool, weight: 3 })).toBeNull();
  });
  await take(5);
});

test.each([
  [{ ...pool, weight: 6 }, 'never fit in permits: 5'],
  [{ ...pool, weight: 0 }, 'weight must be a whole number'],
  [{ ...pool, weight: '1.5' }, 'weight must be a whole number'],
  [{ ...pool, permits: 5000, weight: 1001 }, 'above 1000'],
  [{ ...pool, strictPermits: 'maybe' }, 'strictPermits must be true or false'],
  [{ weight: 1 }, "weight needs mode 'semaphore'"],
  [{ mode: 'read', strictPermits: 'false' }, "strictPermits needs mode 'semaphore'"],
])('refuses %j', async (options: any, text) => {
  const error = await failure(startKit().locks.acquire('pdf', options));
  expect(error).toBeInstanceOf(LockUsageError);
  expect(error.message).toContain(text);
});
