import { Cluster, Redis } from 'ioredis';
import { checkInternals } from '../../lib/store/connection/ioredis-internals.js';
import { startReplicaApp } from '../support/apps.js';
import { failure } from '../support/async.js';

// None of these clients connects.
const ADDRESS = { host: '127.0.0.1', port: 1 };
const server = () => new Redis({ ...ADDRESS, lazyConnect: true });
const sentinel = () => new Redis({ sentinels: [ADDRESS], name: 'main', lazyConnect: true });
const cluster = () => new Cluster([ADDRESS], { lazyConnect: true });

it.each([
  ['connector', server, (client) => delete client.connector],
  ['connectToSentinel', sentinel, (client) => (client.connector = { connect() {}, connecting: false })],
  ['startupNodes', cluster, (client) => delete client.startupNodes],
  ['commandQueue', server, (client) => delete client.commandQueue],
  ['getInstanceByKey', cluster, (client) => (client.connectionPool = {})],
])('names a private member that ioredis has lost: %s', (member, make, damage) => {
  const client = make();
  checkInternals(client);
  damage(client);
  expect(() => checkInternals(client)).toThrow(`ioredis has no "${member}"`);
});

it('refuses to boot with such an ioredis', async () => {
  const redis = Object.assign(server(), {
    duplicate: () => Object.assign(server(), { connector: {} }),
  });
  expect(await failure(startReplicaApp({ redis }))).toMatchObject({
    code: 'LOCK_USAGE',
    message: expect.stringContaining('ioredis has no "connect"'),
  });
});
