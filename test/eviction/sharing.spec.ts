import fc from 'fast-check';
import type { Claim } from '../../lib/store/lock-store.js';
import { uniqueKey } from '../support/async.js';
import { sharedServer, startConnected } from '../support/faults.js';
import { entriesOf, evict, startEvicting } from './support.js';

const server = sharedServer(startEvicting);
const [READ, WRITE] = [{ mode: 'read' }, { mode: 'write' }] as const;

async function start() {
  const [a, b] = await Promise.all([1, 2].map(() => startConnected({ redis: server.url })));
  const key = uniqueKey();
  return { a: a!.locks, b: b!.locks, key, lose: () => evict([server], key) };
}

it('lets readers join an evicted reader, and their release lets no writer in', async () => {
  const { a, b, key, lose } = await start();
  await a.acquire(key, READ);
  await lose();
  await (await b.tryAcquire(key, READ))!.release();
  expect(await b.tryAcquire(key, WRITE)).toBeNull();
});

it("lets no writer in when only a reader's timeout key is evicted", async () => {
  const { a, b, key } = await start();
  const [reader, other] = [await a.acquire(key, READ), await b.acquire(key, READ)];
  expect(await server.admin.del(`{lock:${key}}:${reader.owner}:rwlock_timeout:1`)).toBe(1);
  await other.release();
  expect(await server.admin.exists(`lock:${key}`)).toBe(0);
  expect(await b.tryAcquire(key, WRITE)).toBeNull();
});

it("lets no reader join an evicted writer through another client's read", async () => {
  const { a, b, key, lose } = await start();
  await a.acquire(key, WRITE);
  await lose();
  await server.admin.hset(`lock:${key}`, 'mode', 'read', 'redisson:1', 1);
  expect(await b.tryAcquire(key, READ)).toBeNull();
});

it('gives out only the permits that evicted holders leave, also to a crowd', async () => {
  const { a, b, key, lose } = await start();
  const pool = { mode: 'semaphore', permits: 5 } as const;
  await a.acquire(key, { ...pool, weight: 2 });
  await lose();
  const crowd = await Promise.all(Array.from({ length: 6 }, () => b.tryAcquire(key, pool)));
  expect(crowd.filter(Boolean)).toHaveLength(3);
  expect(await a.tryAcquire(key, pool)).toBeNull();
});

it('grants just what the holders allow, in any order of grants, releases and evictions', async () => {
  const { store } = (await start()).a.engine;
  const PERMITS = 6;
  const step = fc.oneof(
    { weight: 5, arbitrary: fc.record({ takes: fc.constantFrom(0, 0, 0, 0, 1), weight: fc.nat(1) }) },
    { weight: 3, arbitrary: fc.record({ frees: fc.nat() }) },
    fc.record({ renews: fc.nat() }),
    fc.constant({}),
  );
  const run = async (shared: 'read' | 'semaphore', steps: any[]) => {
    const key = uniqueKey();
    const held: Claim[] = [];
    const ask = (send: (reply) => void) => new Promise<any>(send);
    const weightOf = ({ share }: Claim) => share?.weight ?? 1;
    for (const [at, { takes, weight, frees, renews }] of steps.entries()) {
      if (takes !== undefined) {
        const mode = takes ? 'write' : shared;
        const terms = mode === 'semaphore' && {
          permits: PERMITS,
          share: { weight: weight + 1, strict: true },
        };
        const claim: Claim = { key, owner: `owner:${at}`, mode, permits: 0, ...terms };
        const load = [claim, ...held].reduce((sum, each) => sum + weightOf(each), 0);
        const shares = !takes && held.every((each) => each.mode === mode) && (!terms || load <= PERMITS);
        const attempt = { claim, lease: 60_000, fencing: false, waits: false, follows: false };
        const { type } = await ask((reply) => store.acquire(attempt, reply));
        expect(type).toBe(held.length === 0 || shares ? 'granted' : 'busy');
        if (type === 'granted') held.push(claim);
      } else if (frees !== undefined && held.length > 0) {
        await ask((reply) => store.release(held.splice(frees % held.length, 1)[0]!, 0, reply));
      } else if (renews !== undefined && held.length > 0) {
        const claim = held[renews % held.length]!;
        const depth = claim.mode === 'read' ? { writes: 0, reads: 1 } : { writes: 1, reads: 0 };
        const answer = await ask((reply) => store.update(claim, depth, 60_000, 'renewal', reply));
        expect(answer.type).toMatch(/^(held|evicted)$/);
      } else await server.admin.del(`lock:${key}`);
    }
    expect(await entriesOf([server], key)).toHaveLength(held.length);
    await server.admin.del(`lock:${key}`, 'redisson_lock_witness:lock:');
  };
  const steps = fc.array(step, { minLength: 20, maxLength: 60 });
  await fc.assert(fc.asyncProperty(fc.constantFrom('read', 'semaphore'), steps, run), {
    seed: 1,
    numRuns: 100,
  });
});
