import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { VersioningType } from '@nestjs/common';
import { LockDashboardModule } from 'nestjs-distributed-lock/dashboard';
import { ADAPTERS, NEST, serve } from './support.js';

for (const platform of Object.keys(ADAPTERS)) {
  describe(`Nest ${NEST}: the dashboard on ${platform}`, () => {
    it('answers below a global prefix, with and without a trailing slash', async (t) => {
      const imports = [LockDashboardModule.forRoot({ guards: [], allowRelease: true })];
      const prepare = (app) =>
        app.setGlobalPrefix('api').enableVersioning({ type: VersioningType.URI, defaultVersion: '1' });
      const { url, errors } = await serve(t, platform, { imports }, { prepare });
      const headers = { connection: 'close', 'x-lock-dashboard': 'proof', 'sec-fetch-site': 'same-origin' };

      for (const page of [`${url}/api/locks`, `${url}/api/locks/`]) {
        assert.equal(
          (await fetch(page, { headers })).headers.get('content-type'),
          'text/html; charset=utf-8',
        );
        const found = await fetch(`${page}?read=search&text=secret`, { headers });
        const { keys, complete } = await found.json();
        assert.deepEqual({ keys, complete }, { keys: ['secret'], complete: true });
        const release = await fetch(`${page}?key=secret&owner=nobody`, { method: 'POST', headers });
        assert.deepEqual(await release.json(), { released: false });
      }
      assert.deepEqual(errors, []);
    });
  });
}
