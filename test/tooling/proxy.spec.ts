import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { startProxy, startRedis, until } from '../../tooling/redis/index.js';

describe('the fault proxy', () => {
  let redis: Awaited<ReturnType<typeof startRedis>>;
  let proxy: Awaited<ReturnType<typeof startProxy>>;

  // It never reconnects, so each command is sent once.
  const newClient = () => redis.client({ port: proxy.port, retryStrategy: () => null });

  async function readyClient() {
    const client = newClient();
    await once(client, 'ready');
    return client;
  }

  beforeAll(async () => {
    redis = await startRedis();
  });
  beforeEach(async () => {
    await redis.admin.flushall();
    proxy = await startProxy(redis);
  });
  afterEach(() => proxy.stop());
  afterAll(() => redis.stop());

  it('resets open connections and accepts new ones', async () => {
    const client = await readyClient();
    proxy.reset();
    await until(() => client.status === 'end');
    expect(await newClient().ping()).toBe('PONG');
  });

  it('refuses connections until restored', async () => {
    proxy.refuse();
    await expect(newClient().ping()).rejects.toThrow();
    proxy.restore();
    expect(await newClient().ping()).toBe('PONG');
  });

  it('holds the bytes of old and new connections while silent', async () => {
    const client = await readyClient();
    proxy.silence();
    const replies = Promise.all([client.incr('old'), newClient().incr('new')]);
    await sleep(100);
    expect(await redis.admin.exists('old', 'new')).toBe(0);
    expect(client.status).toBe('ready');
    proxy.restore();
    expect(await replies).toEqual([1, 1]);
  });

  it('holds replies while silent', async () => {
    const client = await readyClient();
    const reply = client.blpop('list', 0);
    await until(async () => (await redis.admin.info('clients')).includes('blocked_clients:1'));
    proxy.silence();
    await redis.admin.rpush('list', 'item');
    expect(await Promise.race([reply, sleep(100, 'nothing')])).toBe('nothing');
    proxy.restore();
    expect(await reply).toEqual(['list', 'item']);
  });

  it('drops the reply to the matching request only', async () => {
    const client = await readyClient();
    const dropped = proxy.dropNextReply(/incr/i);
    expect(await client.get('count')).toBeNull();
    await expect(client.incr('count')).rejects.toThrow();
    await dropped;
    expect(await redis.admin.get('count')).toBe('1');
  });

  it('makes a default client run a command twice by dropping its reply', async () => {
    const client = redis.client({ port: proxy.port });
    void proxy.dropNextReply(/incr/i);
    expect(await client.incr('count')).toBe(2);
  });

  it('delivers a held request late and whole, even after a reset', async () => {
    const client = await readyClient();
    const value = 'x'.repeat(500_000);
    const held = proxy.holdNextRequest((text: string) => text.includes('late'));
    await expect(client.set('late', value)).rejects.toThrow();
    const deliver = await held;
    proxy.reset();
    expect(await redis.admin.exists('late')).toBe(0);
    await deliver();
    expect(await redis.admin.strlen('late')).toBe(value.length);
  });

  it('delays replies and keeps their order', async () => {
    const client = await readyClient();
    proxy.delayReplies(100);
    const startedAt = performance.now();
    expect(await Promise.all([client.incr('count'), client.incr('count')])).toEqual([1, 2]);
    expect(performance.now() - startedAt).toBeGreaterThanOrEqual(100);
  });
});
