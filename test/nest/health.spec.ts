import { Controller, Get } from '@nestjs/common';
import { HealthCheck, HealthCheckService, TerminusModule } from '@nestjs/terminus';
import { LockHealthIndicator } from '../../lib/addons/health/index.js';
import { startRedis } from '../../tooling/redis/index.js';
import { until } from '../support/async.js';
import { useRedisApps } from '../support/nest.js';
import { isRedis6 } from '../support/versions.js';

const world = useRedisApps();

@Controller('health')
class HealthController {
  constructor(
    private readonly health: HealthCheckService,
    private readonly locks: LockHealthIndicator,
  ) {}

  @Get()
  @HealthCheck()
  check() {
    return this.health.check([() => this.locks.isHealthy()]);
  }
}

function serve(options?) {
  const metadata = {
    imports: [TerminusModule],
    controllers: [HealthController],
    providers: [LockHealthIndicator],
  };
  return world.serve('express', metadata, { options });
}

test('is up, with counts, and leaves neither a key nor an event behind', async () => {
  const { app, get, locks } = await serve();
  await locks.acquire('a');
  const events: unknown[] = [];
  locks.events$.subscribe((event) => events.push(event));
  expect(await get('/health')).toMatchObject({
    status: 200,
    body: { info: { locks: { status: 'up', heldKeys: 1, waiters: 0 } } },
  });
  expect(await app.get(LockHealthIndicator).isHealthy('redis')).toMatchObject({ redis: { status: 'up' } });
  expect(await world.held()).toEqual(['a']);
  expect(events).toEqual([]);
});

test('is down while Redis refuses writes, hangs or is dead, and shows no password', async () => {
  const redis = await startRedis({ password: 'hunter2' });
  try {
    const { get } = await serve({ redis: redis.url, storeTimeout: 500 });
    const setting = isRedis6 ? 'maxmemory' : 'min-replicas-to-write';
    const faults = [
      [() => redis.admin.config('SET', setting, 1), () => redis.admin.config('SET', setting, 0)],
      [redis.pause, redis.resume],
      [redis.kill, redis.start],
    ];
    for (const [cause, mend] of faults) {
      await cause!();
      const response = await get('/health');
      expect(response).toMatchObject({
        status: 503,
        body: { error: { locks: { status: 'down', message: expect.any(String) } } },
      });
      expect(response.text).not.toContain('hunter2');
      await mend!();
      await until(async () => (await get('/health')).status === 200);
    }
  } finally {
    await redis.stop();
  }
});

test('is down after shutdown', async () => {
  const { app } = await serve();
  await app.close();
  expect(await app.get(LockHealthIndicator).isHealthy()).toMatchObject({ locks: { status: 'down' } });
});

test('is up, with the reason, while safeFailover pauses grants', async () => {
  const { get } = await serve({ safeFailover: true });
  expect(await get('/health')).toMatchObject({
    status: 200,
    body: { info: { locks: { status: 'up', paused: expect.stringContaining('used for the first time') } } },
  });
});

test.each([
  [undefined, 'on'],
  [false, 'off'],
])('says that safeFailover: %s is %s', async (safeFailover, detail) => {
  const { get } = await serve({ safeFailover });
  expect((await get('/health')).body.info.locks).toMatchObject({ status: 'up', safeFailover: detail });
});

test('is up, with the cause, where the failover protection cannot work', async () => {
  const { admin, host, port } = world.redis;
  await admin.acl('SETUSER', 'narrow', 'on', '>secret', '~*', '&*', '+@all', '-time');
  const { get } = await serve({ redis: { host, port, username: 'narrow', password: 'secret' } });
  expect((await get('/health')).body.info.locks).toMatchObject({
    status: 'up',
    safeFailover: expect.stringContaining('needs TIME'),
  });
});
