import { gate, uniqueKey } from '../support/async.js';
import { startMember } from '../failover/support.js';
import { sharedServer } from '../support/faults.js';

const server = sharedServer();

it('announces on its own channel the permit that a strict, overfilled semaphore could not hand over', async () => {
  const { store } = (await startMember(server.url, [server])).locks.engine;
  const claim = { key: uniqueKey(), owner: 'first:1', mode: 'semaphore', permits: 1 } as const;
  const attempt = { claim, lease: 60_000, fencing: false, waits: false, follows: false };
  await new Promise((resolve) => store.acquire(attempt, resolve));
  await server.admin.hset(`lock:${claim.key}`, 'other:1', `1:${Date.now() + 60_000}`);
  const heard = gate<string>();
  const listener = server.client().on('pmessage', (_, channel) => heard.open(channel));
  await listener.psubscribe('*');

  const next = { ...attempt, claim: { ...claim, owner: 'next:1' } };
  expect(await new Promise((resolve) => store.handOver(claim, next, resolve))).toMatchObject({
    type: 'busy',
  });
  expect(await heard.opened).toBe(`redisson_lock__channel:{lock:${claim.key}}`);
});
