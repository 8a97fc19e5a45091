import { LockUsageError } from '../../lib/index.js';
import { failure, uniqueKey } from '../support/async.js';
import { depthOf, MODES, type StartPair } from './backends.js';

const PAIRS = MODES.flatMap((first) =>
  MODES.filter((second) => second !== first).map((second) => [first, second]),
);
const SOLE = ['exclusive', 'fair', 'write'];

export function describeMixedModes(start: StartPair) {
  for (const [first, second] of PAIRS as [(typeof MODES)[0], (typeof MODES)[0]][]) {
    it(`keeps ${second.mode} out of a key held as ${first.mode}`, async () => {
      const [a, b] = await start();
      const key = uniqueKey();
      const lock = await a.acquire(key, first.hold);
      expect([await a.tryAcquire(key, second.hold), await b.tryAcquire(key, second.hold)]).toEqual([
        null,
        null,
      ]);
      const waiter = b.acquire(key, second.hold);
      await lock.release();
      expect((await waiter).held).toBe(true);
    });

    const nests = SOLE.includes(first.mode) && second.mode !== 'semaphore';
    it(`${nests ? 'nests' : 'refuses to nest'} ${second.mode} in ${first.mode}`, async () => {
      const [a] = await start();
      const key = uniqueKey();
      const nested = a.withLock(key, () => a.withLock(key, () => depthOf(a, key), second.hold), first.hold);
      if (nests) expect(await nested).toBe(2);
      else expect(await failure(nested)).toBeInstanceOf(LockUsageError);
      expect(await a.inspect(key)).toBeNull();
    });
  }
}
