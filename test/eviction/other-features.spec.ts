import { readFileSync } from 'node:fs';
import { startRedisWithout } from '../../tooling/redis/index.js';
import { addUser, command, examine } from '../cli/support.js';
import { MODES } from '../contract/backends.js';
import { failure, uniqueKey, until } from '../support/async.js';
import { swappedServer } from '../support/failovers.js';
import { describeWithBinary, sharedServer, startConnected, stopAfterTest } from '../support/faults.js';
import { block, COVERED, PAST_THE_LEASE } from '../thread/support.js';
import { entriesOf, evict, makeEvicting, startEvicting } from './support.js';

const server = sharedServer(startEvicting);

async function start(settings = {}) {
  const [a, b] = await Promise.all([1, 2].map(() => startConnected({ redis: server.url, ...settings })));
  const key = uniqueKey();
  return { a: a!.locks, b: b!.locks, key, lose: () => evict([server], key) };
}

it('tells a holder whose event loop was blocked, and keeps its evicted lock closed', async () => {
  const { a, b, key, lose } = await start(COVERED);
  const lock = await a.acquire(key);
  await lose();
  block(PAST_THE_LEASE);
  expect(lock.held).toBe(false);
  expect(lock.signal.reason).toMatchObject({ reason: 'removed' });
  expect(await b.tryAcquire(key)).toBeNull();
});

it('keeps an evicted lock closed after a nested call has failed to draw a token', async () => {
  const { a, b, key, lose } = await start({ watchdogTimeout: 1500 });
  let outcome;
  const work = async () => {
    await lose();
    await a.withLock(key, () => {}, { fencing: true }).catch(() => {});
    outcome = await failure(b.acquire(key, { waitTime: 2500 }));
  };
  expect(await failure(a.withLock(key, work))).toMatchObject({ reason: 'removed' });
  expect(outcome).toMatchObject({ code: 'LOCK_BUSY' });
});

it('lets readers join an evicted write that had become a read', async () => {
  const { a, b, key, lose } = await start();
  const { store } = a.engine;
  const claim = { key, owner: 'writer:1', mode: 'write', permits: 0 } as const;
  const attempt = { claim, lease: 60_000, fencing: false, waits: false, follows: false };
  await new Promise((reply) => store.acquire(attempt, reply));
  await new Promise((reply) => store.update(claim, { writes: 0, reads: 1 }, 0, 'call', reply));
  await lose();
  expect(await b.tryAcquire(key, { mode: 'write' })).toBeNull();
  expect(await b.tryAcquire(key, { mode: 'read' })).not.toBeNull();
});

it('needs nothing beyond the documented ACL', async () => {
  const page = readFileSync(new URL('../../docs/where-it-runs.md', import.meta.url), 'utf8');
  const rules = /## ACL[^]+?```text\n([^`]+)```/.exec(page)![1]!.trim().split(/\s+/);
  const redis = `redis://${await addUser([server], rules)}${server.host}:${server.port}`;
  const { a, b, key, lose } = await start({ redis });
  for (const { hold, rival } of MODES) {
    const lock = await b.resume(await (await a.acquire(key, hold)).detach('1m'));
    await lock.extend('1m');
    await lose();
    expect(await a.tryAcquire(key, rival)).toBeNull();
    expect(await a.forceRelease(key)).toBe(true);
  }
  const denied = (await server.admin.acl('LOG')).map((entry) => entry[entry.indexOf('object') + 1]);
  expect(denied.filter((name) => !name.startsWith('client'))).toEqual([]);
});

it('is named by the command explain', async () => {
  const { a, key, lose } = await start();
  await a.acquire(key);
  await lose();
  const { stdout } = await command(['explain', key], { REDIS_URL: server.url });
  expect(stdout).toContain('Redis has evicted the key');
});

it('has the doctor say why no witness can be kept', async () => {
  const own = await stopAfterTest<any>(startRedisWithout(['TIME']));
  await makeEvicting([own]);
  expect((await examine(own.url, [own])).checks.eviction).toMatch(/^warn: volatile-lru can evict.*TIME/);
});

describeWithBinary('after a failover to a stale replica', () => {
  it('keeps a lock closed that is evicted once it was taken again', async () => {
    const swap = await stopAfterTest(swappedServer());
    await makeEvicting([swap.master, swap.replica]);
    const [a, b] = await Promise.all([1, 2].map(() => startConnected({ redis: swap.redis })));
    await Promise.all([a!, b!].map(({ locks }) => locks.withLock(uniqueKey(), () => {})));
    await swap.cut();
    const key = uniqueKey();
    for (const { mode, hold } of MODES)
      await a!.locks.acquire(`${key}:${mode}`, { ...hold, leaseTime: '10m' });
    await swap.promote();
    await until(async () => (await entriesOf([swap.replica], key)).length === MODES.length);
    await b!.locks.withLock(uniqueKey(), () => {}, { waitTime: '50s' });
    await evict([swap.replica], key);
    for (const { mode, rival } of MODES)
      expect(await b!.locks.tryAcquire(`${key}:${mode}`, rival)).toBeNull();
  });
});
