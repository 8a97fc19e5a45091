import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { Redis } from 'ioredis';
import {
  hasBinary,
  startCluster,
  startRedis,
  startReplica,
  startSentinel,
  until,
} from '../../tooling/redis/index.js';

const describeWithBinary = hasBinary() ? describe : describe.skip;

describeWithBinary('test servers (need a local redis-server)', () => {
  const started: { stop(): Promise<void> }[] = [];
  const stopLater = <T extends { stop(): Promise<void> }>(group: T) => (started.push(group), group);
  afterEach(() => Promise.all(started.splice(0).map((group) => group.stop())));

  it('replicates over TLS with a password, and restarts without data', async () => {
    const master = stopLater(await startRedis({ tls: true, password: 'secret' }));
    await master.client().set('key', 'value');
    const replica = stopLater(await startReplica(master));
    expect(await replica.client().get('key')).toBe('value');
    await master.restart();
    expect(await master.admin.get('key')).toBeNull();
  });

  it('leaves no server behind when its parent is killed', async () => {
    const tooling = new URL('../../tooling/redis/index.js', import.meta.url).href;
    const script = `
      const redis = await (await import(${JSON.stringify(tooling)})).startRedis();
      console.log(String(redis.port));
    `;
    const parent = spawn(process.execPath, ['--input-type=module', '--eval', script]);
    const [port] = await once(createInterface(parent.stdout), 'line');
    const client = new Redis(Number(port), '127.0.0.1', { retryStrategy: () => null }).on('error', () => {});
    await client.ping().finally(() => parent.kill('SIGKILL'));
    await until(() => client.status === 'end');
  });

  it('fails a Sentinel master over', async () => {
    const sentinel = stopLater(await startSentinel());
    const oldMaster = await sentinel.master();
    await sentinel.failover();
    const master = await sentinel.master();
    expect(master.port).not.toBe(oldMaster.port);
    expect(await master.admin.set('key', 'value')).toBe('OK');
  });

  it('keeps a key through a Cluster failover and a slot migration', async () => {
    const cluster = stopLater(await startCluster({ replicas: 1 }));
    const client = cluster.client();
    await client.set('key', 'value');
    const owners = [await cluster.masterOf('key')];
    await cluster.failover('key');
    owners.push(await cluster.masterOf('key'));
    const seen: unknown[] = [];
    await cluster.migrateSlot('key', { during: async () => seen.push(await client.get('key')) });
    owners.push(await cluster.masterOf('key'));
    expect(seen).toEqual(['value', 'value']);
    expect(new Set(owners).size).toBe(3);
    expect(await owners[2].admin.get('key')).toBe('value');
  });
});
