// A minifier renames classes, and ioredis 5 takes an error's name from its class. test/package runs a real bundle.
import ioredis5 from 'ioredis5';
import { startReplicaApp } from '../support/apps.js';
import { failure } from '../support/async.js';
import { keysOn, sharedServer } from '../support/faults.js';

const { Redis, ReplyError } = ioredis5 as any;
const server = sharedServer();

beforeAll(() => void Object.defineProperty(ReplyError, 'name', { value: 't' }));

it('takes no lock in database 0 for a user that may not select another', async () => {
  expect(new ReplyError('refused').name).toBe('t');
  await server.admin.acl('SETUSER', 'app', 'on', '>secret', '~*', '&*', '+@all', '-select');
  const redis = new Redis(`redis://app:secret@${server.host}:${server.port}/1`, { lazyConnect: true });
  const { locks } = await startReplicaApp({ redis, waitTime: '10s' });
  const error = await failure(locks.acquire('key'));
  expect(error).toMatchObject({ code: 'LOCK_UNAVAILABLE', message: expect.stringMatching(/NOPERM.*select/) });
  expect(await keysOn(server)).toEqual([]);
});
