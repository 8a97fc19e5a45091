import { uniqueKey } from '../support/async.js';
import type { StartPair } from './backends.js';

const tokenOf = (lock) => lock.fencingToken;

export function describeFencing(start: StartPair) {
  describe.each(['exclusive', 'fair', 'write'] as const)('in mode %s', (mode) => {
    it('gives each grant a higher token, hand-overs included', async () => {
      const pair = await start({ fencing: true });
      const [key, tokens] = [uniqueKey(), [] as number[]];
      const record = (lock) => tokens.push(lock.fencingToken);
      await Promise.all(Array.from({ length: 40 }, (_, i) => pair[i % 2]!.withLock(key, record, { mode })));
      expect(tokens.every(Number.isSafeInteger)).toBe(true);
      expect(tokens).toEqual([...new Set(tokens)].sort((x, y) => x - y));
    });

    it('keeps the token on re-entry, and draws one if the hold has none', async () => {
      const [a] = await start();
      const key = uniqueKey();
      const earlier = await a.withLock(key, tokenOf, { mode, fencing: true });
      const work = async (lock) => {
        expect(lock.fencingToken).toBeUndefined();
        const drawn = await a.withLock(key, tokenOf, { mode, fencing: true });
        expect(drawn).toBeGreaterThan(earlier);
        expect(await a.withLock(key, tokenOf, { mode, fencing: true })).toBe(drawn);
      };
      await a.withLock(key, work, { mode });
    });
  });

  it('has a token for each of several keys', async () => {
    const [a] = await start();
    const lock = await a.acquire([uniqueKey(), uniqueKey()], { fencing: true });
    expect([...lock.fencingTokens.keys()]).toEqual(lock.keys);
    expect(lock.fencingTokens.get(lock.key)).toBe(lock.fencingToken);
  });

  it("leaves the module's default out for modes without tokens, and for a call that declines", async () => {
    const [a] = await start({ fencing: true });
    for (const options of [
      { mode: 'read' },
      { mode: 'semaphore', permits: 5 },
      { fencing: false },
    ] as const) {
      expect(await a.withLock(uniqueKey(), tokenOf, options)).toBeUndefined();
    }
  });
}
