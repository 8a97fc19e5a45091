// A recovery can leave a semaphore with more permits in use than it has. A stale one must not become a hold.
import type { Claim, LockStore } from '../../lib/store/lock-store.js';
import { failure, uniqueKey, until } from '../support/async.js';
import { sharedServer } from '../support/faults.js';
import { startMember, startPairOn } from './support.js';

const server = sharedServer();
const attemptOf = (claim: Claim) => ({ claim, lease: 60_000, fencing: false, waits: false, follows: false });

const ROUTES = {
  'an acquire that is sent again': (store: LockStore, stale: Claim, reply) =>
    store.acquire(attemptOf(stale), reply),
  'a hand-over': (store: LockStore, stale: Claim, reply) =>
    store.handOver(stale, attemptOf({ ...stale, owner: 'heir:1' }), reply),
  'a resume': (store: LockStore, stale: Claim, reply) =>
    store.redeem(stale.owner, attemptOf({ ...stale, owner: 'heir:1' }), reply),
};

describe.each(Object.entries(ROUTES))('%s', (_, route) => {
  /** One permit is taken through the store, and another is written beside it, as a recovery would. */
  async function answerBeside(permits: number, share: Claim['share'], otherShare: string) {
    const { store } = (await startMember(server.url, [server])).locks.engine;
    const stale = { key: uniqueKey(), owner: 'stale:1', mode: 'semaphore', permits, share } as const;
    await new Promise((resolve) => store.acquire(attemptOf(stale), resolve));
    await server.admin.hset(`lock:${stale.key}`, 'other:1', `1:${otherShare}${Date.now() + 60_000}`);
    return (await new Promise<any>((resolve) => route(store, stale, resolve))).type;
  }

  it('is refused while the semaphore is overfilled', async () => {
    expect(await answerBeside(1, undefined, '')).toMatch(/busy|not-held/);
    expect(await answerBeside(1, { weight: 1, strict: false }, '1:1:')).toMatch(/busy|not-held/);
  });

  it('is granted while it is merely full', async () => {
    expect(await answerBeside(2, undefined, '')).toBe('granted');
  });
});

it('a caller that is refused its own stored permit gives it back', async () => {
  const { proxy, holder } = await startPairOn(server, [server]);
  const [key, options] = [
    uniqueKey(),
    { mode: 'semaphore', permits: 1, waitTime: 0, leaseTime: '10m' },
  ] as const;
  // With the script loaded, the reply that is dropped is not a NOSCRIPT.
  await holder.withLock(uniqueKey(), () => {}, options);
  const dropped = proxy.dropNextReply(key);
  const refused = failure(holder.acquire(key, options));
  await dropped;
  proxy.silence();
  await server.admin.hset(`lock:${key}`, 'other:1', `1:${Date.now() + 60_000}`);
  proxy.restore();
  await refused;
  const fields = () => server.admin.hkeys(`lock:${key}`);
  await until(async () => (await fields()).length === 3);
  expect((await fields()).sort()).toEqual(['mode', 'other:1', 'permits']);
});

it('a ticket is resumed beside a holder with a higher number', async () => {
  const { locks } = await startMember(server.url, [server]);
  const loose = (permits: number) => ({ mode: 'semaphore', permits, strictPermits: false }) as const;
  const ticket = await (await locks.acquire('resized', loose(1))).detach('1m');
  await locks.acquire('resized', loose(2));
  expect((await locks.resume(ticket)).held).toBe(true);
});
