import { jest } from '@jest/globals';
import type { RedisStore } from '../../lib/store/redis-store.js';
import { sharedServer, startConnected } from '../support/faults.js';

const server = sharedServer();

// A migrating slot brings this about only now and then, as ioredis tries random nodes.
it('sends the source of a script that the node behind the last redirection does not know', async () => {
  const { locks } = await startConnected({ redis: server.url });
  const text = 'Too many Cluster redirections. Last error: ReplyError: NOSCRIPT No matching script.';
  const outbox = (locks.engine.store as RedisStore).link['outbox'];
  const send = jest
    .spyOn(outbox, 'send')
    .mockImplementationOnce(
      (_name, _args, sender) => void Promise.resolve().then(() => sender.onError(new Error(text))),
    );
  expect((await locks.tryAcquire('key'))?.held).toBe(true);
  expect(send.mock.calls.map(([command]) => command)).toEqual(['evalsha', 'eval']);
});
