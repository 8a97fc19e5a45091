import { type CanActivate, type ExecutionContext, Inject, Injectable, VersioningType } from '@nestjs/common';
import { DocumentBuilder, SwaggerModule } from '@nestjs/swagger';
import { map } from 'rxjs';
import { LockDashboardModule, type LockDashboardOptions } from '../../lib/addons/dashboard/index.js';
import { errorsIn, moduleOf, PLATFORMS, useRedisApps } from '../support/nest.js';

const apps = useRedisApps();
const OWN_PAGE = { 'x-lock-dashboard': 'proof', 'sec-fetch-site': 'same-origin' };
const READS = [
  '',
  '/',
  '?asset=script',
  '?asset=style',
  '?asset=icon',
  '?read=overview',
  '/?read=keys&key=a',
  '?read=search&text=a',
];
const query = (fields: Record<string, string>) => `?${new URLSearchParams(fields)}`;

@Injectable()
class PasswordGuard implements CanActivate {
  constructor(@Inject('password') private readonly password: string) {}

  canActivate(context: ExecutionContext) {
    return context.switchToHttp().getRequest().headers.authorization === this.password;
  }
}
const PasswordModule = moduleOf({
  providers: [{ provide: 'password', useValue: 'open' }],
  exports: ['password'],
});

describe('forRoot', () => {
  it.each([
    [undefined, /needs guards.*guards: \[\]/],
    [{ path: 'locks' }, /needs guards/],
    [{ guards: PasswordGuard }, /guards must be an array/],
    [{ guards: [undefined] }, /guards\[0\] must be a class or an object with a canActivate/],
    [{ guards: [PasswordGuard, function middleware() {}] }, /guards\[1\] must be/],
    [{ guards: [() => false] }, /guards\[0\] must be/],
    [{ guards: [], allowRelease: 'perhaps' }, /allowRelease must be true or false/],
    [{ guard: [] }, /no option "guard"/],
  ])('refuses %j', (options: any, message) =>
    expect(() => LockDashboardModule.forRoot(options)).toThrow(message),
  );
});

describe.each(PLATFORMS)('on %s', (platform) => {
  const serve = (options: Partial<LockDashboardOptions> = {}, rest = {}) =>
    apps.serve(platform, { imports: [LockDashboardModule.forRoot({ guards: [], ...options })] }, rest);
  const statuses = (get, path: string, init = {}) =>
    Promise.all(READS.map(async (read) => (await get(path + read, init)).status));

  it('puts every request behind every guard, be it a class or an instance', async () => {
    let open = true;
    const guards = [PasswordGuard, { canActivate: async () => open }];
    const { get, post } = await serve({ guards, imports: [PasswordModule], allowRelease: true });
    const all = async (headers) =>
      new Set([
        ...(await statuses(get, '/locks', { headers })),
        (await post('/locks?key=a&owner=b', {}, { ...OWN_PAGE, ...headers })).status,
        (await post('/locks/?key=a&owner=b', {}, { ...OWN_PAGE, ...headers })).status,
      ]);

    expect(await all({})).toEqual(new Set([403]));
    expect(await all({ authorization: 'open' })).toEqual(new Set([200]));
    open = false;
    expect(await all({ authorization: 'open' })).toEqual(new Set([403]));
  });

  it("lies below the global prefix, and is untouched by the app's versions, pipes and interceptors", async () => {
    const prepare = (app) =>
      app
        .setGlobalPrefix('api')
        .enableVersioning({ type: VersioningType.URI, defaultVersion: '1' })
        .useGlobalPipes({ transform: () => Promise.reject(new Error('invalid')) })
        .useGlobalInterceptors({ intercept: (_, next) => next.handle().pipe(map((data) => ({ data }))) });
    const { app, get, logs } = await serve({ path: '/admin/locks/' }, { prepare });

    expect(new Set(await statuses(get, '/api/admin/locks'))).toEqual(new Set([200]));
    const page = await get('/api/admin/locks');
    expect(page.text).toMatch(/^<!doctype html>/);
    expect(page.headers.get('content-security-policy')).toMatch(/default-src 'none'.*frame-ancestors 'none'/);
    expect((await get('/api/admin/locks?read=overview')).body).toMatchObject({
      processes: [],
    });
    expect(SwaggerModule.createDocument(app, new DocumentBuilder().build()).paths).toEqual({});
    expect(errorsIn(logs)).toEqual([]);
  });

  it('is read-only by default, and with the text "false"', async () => {
    for (const allowRelease of [undefined, 'false' as any]) {
      const { post, locks } = await serve({ allowRelease });
      const key = `key:${allowRelease}`;
      await locks.acquire(key);
      const { owner } = (await locks.inspect(key))!.holders[0]!;
      expect((await post(`/locks${query({ key, owner })}`, {}, OWN_PAGE)).status).toBe(403);
      expect(await locks.inspect(key)).not.toBeNull();
    }
  });

  it('releases only the owner that is named, only for the page itself, and logs it as one line of text', async () => {
    const { get, post, locks, logs } = await serve({ allowRelease: true });
    const key = 'a/../b?c=%41&d+#\n\u001b[2J\u009b\u202e\u2028鍵';
    const lock = await locks.acquire(key);
    const [{ holders }] = (await get(`/locks${query({ read: 'keys', key })}`)).body.locks;
    const path = `/locks${query({ key, owner: holders[0].owner })}`;

    for (const headers of [
      {},
      { 'sec-fetch-site': 'same-origin' },
      { ...OWN_PAGE, 'sec-fetch-site': 'cross-site' },
      { ...OWN_PAGE, 'sec-fetch-site': 'same-site', cookie: 'x-lock-dashboard=proof' },
      { 'x-lock-dashboard': 'proof' },
      { 'x-lock-dashboard': 'proof', cookie: 'x-lock-dashboard=proof2' },
    ]) {
      expect((await post(path, {}, headers)).status).toBe(403);
    }
    await get(path, { headers: OWN_PAGE });
    expect((await post(`/locks${query({ key })}`, {}, OWN_PAGE)).status).toBe(400);
    expect((await post(`${path}0`, {}, OWN_PAGE)).body).toEqual({ released: false });
    expect(await locks.inspect(key)).not.toBeNull();

    const overPlainHttp = { 'x-lock-dashboard': 'proof', cookie: 'a=b; x-lock-dashboard=proof' };
    expect((await post(path, {}, overPlainHttp)).body).toEqual({ released: true });
    expect(lock.held).toBe(false);
    const lines = logs.filter((line) => line.includes('the dashboard was asked'));
    expect(lines).toEqual([
      expect.stringMatching(/no longer held/),
      expect.stringMatching(/^warn: .*鍵.*: released$/),
    ]);
    expect(lines[1]).toContain(`"127.0.0.1" to release "${holders[0].owner}"`);
    expect(lines[1]).not.toMatch(/[\p{Cc}\p{Cf}\p{Zl}]/u);
  });

  it('names the cause of a bad request', async () => {
    const { get } = await serve();
    await apps.redis.admin.set('lock:text', 'no lock');
    expect((await get('/locks?read=found&key=text')).body.locks).toEqual([]);
    for (const [read, status, message] of [
      ['asset=constructor', 404, /no such asset/],
      ['read=all', 400, /read must be one of/],
      ['read=keys&key=', 400, /non-empty string/],
      ['read=keys&key=text', 400, /other data than a lock/],
      [`read=keys${'&key=a'.repeat(21)}`, 400, /20 keys at most/],
      ['read=search', 400, /non-empty string/],
    ] as const) {
      expect(await get(`/locks?${read}`)).toMatchObject({
        status,
        body: { message: expect.stringMatching(message) },
      });
    }
  });
});

it('boots on a Fastify that ignores trailing slashes', async () => {
  const imports = [LockDashboardModule.forRoot({ guards: [] })];
  const { get } = await apps.serve(
    'fastify',
    { imports },
    { adapterOptions: { routerOptions: { ignoreTrailingSlash: true } } },
  );
  expect([(await get('/locks')).status, (await get('/locks/')).status]).toEqual([200, 200]);
});
