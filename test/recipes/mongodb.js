import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { until } from '../../tooling/redis/index.js';
import { guardAgainstOrphan } from '../../tooling/redis/orphan-guard.js';
import { freePort, HOST } from '../../tooling/redis/ports.js';

/** A replica set of one on loopback, as a single server has no transactions. */
export async function startMongo(binary) {
  const { default: mongoose } = await import('mongoose');
  const dir = mkdtempSync(join(tmpdir(), 'mongodb-test-'));
  const guard = guardAgainstOrphan(dir);
  const port = await freePort();
  const args = ['--dbpath', dir, '--bind_ip', HOST, '--port', port, '--replSet', 'recipes', '--nounixsocket'];
  const server = spawn(binary, args, { stdio: 'ignore' });
  await once(server, 'spawn');
  guard.watch(server);

  const url = `mongodb://${HOST}:${port}/recipes?directConnection=true`;
  const client = await mongoose.mongo.MongoClient.connect(url);
  const admin = client.db('admin');
  await admin.command({
    replSetInitiate: { _id: 'recipes', members: [{ _id: 0, host: `${HOST}:${port}` }] },
  });
  await until(async () => (await admin.command({ hello: 1 })).isWritablePrimary, { timeout: 60_000 });
  return {
    url,
    wallets: client.db().collection('wallets'),
    async stop() {
      await client.close();
      server.kill('SIGKILL');
      await once(server, 'exit');
      await guard.cleanUp();
    },
  };
}
