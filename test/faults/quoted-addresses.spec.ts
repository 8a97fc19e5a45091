// What an env file leaves around a value, or before it.
import { LockUsageError } from '../../lib/index.js';
import { startReplicaApp } from '../support/apps.js';
import { failure, uniqueKey } from '../support/async.js';
import { sharedServer, startConnected } from '../support/faults.js';
import { keepToOwnServers } from '../support/own-servers.js';
import { startRedis } from '../../tooling/redis/index.js';

keepToOwnServers();

const PASSWORD = `"hunter'`;
const server = sharedServer(() => startRedis({ password: PASSWORD }));

async function refusalOf(redis: unknown) {
  const error = await failure(startReplicaApp({ redis: redis as string }));
  expect(error).toBeInstanceOf(LockUsageError);
  expect(error.message).not.toContain('hunter');
  return error.message;
}

describe.each(['"', "'", '`', '\\"'])('with %s around it', (quote) => {
  const quoted = (text: string) => quote + text + quote;

  it.each<[unknown]>([
    [quoted('redis://host:6379')],
    [quoted('redis://:hunter@host:6379/1')],
    [` ${quoted('host:6379')}\n`],
    [quoted('/run/absent.sock')],
    [quoted('redis+sentinel://:hunter@a:1,b:2/primary')],
    [quoted('redis+cluster://:hunter@a:1,b:2')],
    [{ nodes: quoted('a:1,b:2') }],
    [{ nodes: ['a:1', quoted('redis://:hunter@b:2')] }],
    [{ nodes: [{ host: quoted('a'), port: 1 }] }],
    [{ host: quoted('host') }],
    [{ host: 'host', port: quoted('1') }],
    [{ host: 'host', db: quoted('1') }],
    [{ path: quoted('/run/absent.sock') }],
    [{ sentinels: [{ host: quoted('a'), port: 1 }], name: 'primary' }],
    [{ sentinels: [{ host: 'a', port: 1 }], name: quoted('primary') }],
  ])('the boot names the quotes of %j', async (redis) => expect(await refusalOf(redis)).toContain('quotes'));
});

it.each(['REDIS_URL=redis://host:6379', '=redis://host', 'host:6379/1'])(
  'does not take %s for the path of a socket',
  async (redis) => expect(await refusalOf(redis)).toContain('begins with redis://'),
);

it('leaves the quotes of a password alone', async () => {
  const { host, port } = server;
  for (const redis of [`redis://:${PASSWORD}@${host}:${port}`, { host, port, password: PASSWORD }]) {
    const { locks } = await startConnected({ redis });
    expect(await locks.withLock(uniqueKey(), (lock) => lock.held)).toBe(true);
  }
});
