import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { after, describe, it } from 'node:test';
import { startProxy, startRedis, startShardingProxy, until } from '../../tooling/redis/index.js';
import { describeReleases } from './releases.js';
import {
  assertFits,
  button,
  DESKTOP,
  launchBrowser,
  openPage,
  PHONE,
  refreshed,
  region,
  screenshots,
  see,
  startApp,
  startReverseProxy,
  startServer,
  waitFor,
} from './support.js';
import { describeViews } from './views.js';

const [browser, redis] = await Promise.all([launchBrowser(), startRedis()]);
after(() => Promise.all([browser.close(), redis.stop()]));

const start = (t, options) => startApp(t, { redis: redis.url, ...options });
const open = (t, url, options) => openPage(t, browser, url, options);

// Side by side, as they mostly wait for reports and refreshes.
describe('the page', { concurrency: 6 }, () => {
  it('shows the busy key, the stuck holder and the deadlock of the demo, which stops on Ctrl-C', async (t) => {
    const demo = spawn(process.execPath, ['sample-app/demo/run.js', '--watch'], {
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    t.after(() => demo.kill('SIGINT'));
    let output = '';
    demo.stdout.on('data', (text) => (output += text));
    await until(() => output.includes('Ctrl-C'), { timeout: 60_000, what: 'the demo to start' });
    const [url] = output.match(/http:\/\/operator:\S+/);
    const stranger = url.replace(/operator:\w+@/, '');
    assert.equal((await fetch(stranger)).status, 401);

    const page = await openPage(t, browser, url);
    const deadlock = region(page, 'Suspected deadlock');
    await deadlock.getByRole('img', { name: 'A circle of 2 waits' }).waitFor();
    assert.deepEqual(await deadlock.getByRole('link').allTextContents(), [
      'warehouse:north',
      'warehouse:south',
    ]);
    await see(region(page, 'Most awaited'), 'product:busy-teapot');
    await see(
      region(page, 'Held locks').getByRole('row', { name: /invoices:export.*exportInvoices/ }),
      '1 waiting',
    );
    assert.equal(await region(page, 'Processes').getByRole('listitem').count(), 2);
    await screenshots(page, 'overview');

    await deadlock.getByRole('link', { name: 'warehouse:north' }).click();
    await button(page, 'Release…').click();
    await button(page, 'Release').click();
    await see(page, /^Released$/);
    await deadlock.waitFor({ state: 'detached' });

    demo.kill('SIGINT');
    assert.deepEqual(await once(demo, 'exit'), [0, null]);
    for (const [, pid] of output.matchAll(/process (\d+)/g))
      assert.throws(() => process.kill(pid, 0), /ESRCH/);
    await see(page, 'The application does not answer');
  });

  it('says that it is loading, that there is nothing, and that Redis is away, and recovers', async (t) => {
    const proxy = await startProxy(redis);
    t.after(() => proxy.stop());
    const { url } = await start(t, { redis: proxy.url, storeTimeout: 1000 });
    const page = await openPage(t, browser, url);
    await see(page, 'No long holds or waits');

    const unanswered = [];
    await page.goto('about:blank');
    await page.route('**/*read=overview', (route) => unanswered.push(route));
    await page.clock.install();
    await page.goto(url);
    await until(() => unanswered.length > 0);
    await page.clock.runFor(5000);
    await see(page, 'Loading…');
    assert.equal(unanswered.length, 1, 'requests pile up');

    proxy.refuse();
    await page.unrouteAll();
    await see(page.getByRole('alert'), 'Redis is away');
    proxy.restore();
    await see(page, 'No long holds or waits');
    assert.equal(await page.getByRole('alert').count(), 0);
  });

  it('marks a holder whose process has fallen silent', async (t) => {
    const proxy = await startProxy(redis);
    t.after(() => proxy.stop());
    const { url, keyPrefix } = await start(t);
    const other = await start(t, {
      redis: proxy.url,
      keyPrefix,
      instanceName: 'web-2',
      watchdogTimeout: '5m',
    });
    await other.locks.acquire('a');
    const page = await openPage(t, browser, `${url}#key=a`);
    await see(region(page, 'Holders'), 'web-2');

    proxy.refuse();
    await see(region(page, 'Holders'), 'silent for');
    await page.getByRole('link', { name: 'All locks' }).click();
    await see(region(page, 'Processes'), 'silent for');
  });

  it('finds a whole key behind a proxy without SCAN', async (t) => {
    const proxy = await startShardingProxy();
    const { url, locks } = await start(t, { redis: proxy.url });
    t.after(() => proxy.stop());
    await (await locks.acquire('order:7')).detach('5m');
    const page = await openPage(t, browser, `${url}#search=order:7`);
    await see(page.getByRole('row', { name: /order:7/ }), 'No report');
    await see(page, 'Only reports and the whole key were searched');
  });

  it('keeps what it shows on Pause, until Resume', async (t) => {
    const { url, locks } = await start(t);
    const lock = await locks.acquire('a');
    const page = await openPage(t, browser, `${url}#key=a`);
    await see(region(page, 'Holders'), lock.owner);
    // From here on, the page shows only what it asks for after the click.
    await page.route('**/*read=keys*', () => {});
    await page.waitForRequest('**/*read=keys*');
    await lock.release();
    await page.route('**/*read=keys*', (route) => route.continue());

    await button(page, 'Pause').click();
    await see(page, 'Paused');
    await page.waitForTimeout(1000);
    assert.equal(await region(page, 'Holders').count(), 1);
    await button(page, 'Resume').click();
    await see(page, 'This key is free');
  });

  describeViews({ start, open, redis });
  describeReleases({ start, open });

  it('finds no lock, and no fault, in a search that names other data', async (t) => {
    const { url, keyPrefix } = await start(t);
    await redis.admin.set(`${keyPrefix}session`, 'no lock');
    const page = await openPage(t, browser, `${url}#search=session`);
    await see(page, /No held or awaited key was found|The request was refused/);
    assert.equal(await page.getByRole('alert').count(), 0);
  });

  for (const [platform, slash] of [
    ['express', ''],
    ['fastify', '/'],
  ]) {
    it(`keeps keys as text and releases by keyboard, on ${platform} behind a proxy`, async (t) => {
      const { url: direct, locks } = await start(t, {
        platform,
        allowRelease: true,
        instanceName: '<b>web</b>',
      });
      const url = (await startReverseProxy(t, direct)) + slash;
      const key = `../<img src=x onerror=alert(1)>/%41 +&#?\n\u202eمفتاح鍵${'x'.repeat(30)}`;
      const shown = key.replace('\n', '\\n').replace('\u202e', '\\u202e');
      const first = await locks.acquire(key, { name: '<script>name</script>' });
      const [{ owner }] = (await locks.inspect(key)).holders;

      const page = await openPage(t, browser, url, { viewport: PHONE });
      await see(region(page, 'Held locks'), '<script>name</script>');
      await assertFits(page);
      await region(page, 'Held locks').getByRole('link').press('Enter');
      await page.reload();
      assert.equal(await page.getByRole('heading', { level: 1 }).textContent(), shown);
      await see(region(page, 'Holders'), '<b>web</b>');
      await assertFits(page);

      async function ask() {
        await button(page, 'Release…').press('Enter');
        await button(page, 'Cancel').click({ trial: true });
      }
      async function agree() {
        await page.keyboard.press('Tab');
        await page.keyboard.press('Enter');
      }
      await ask();
      await page.keyboard.press('Enter');
      await page.getByRole('dialog').waitFor({ state: 'detached' });
      assert.notEqual(await locks.inspect(key), null);

      await ask();
      await first.release();
      const successor = await locks.acquire(key);
      await see(region(page, 'Holders'), (await locks.inspect(key)).holders[0].owner);
      await see(page.getByRole('dialog'), owner);
      await agree();
      await see(page, 'No longer held');
      assert.equal(successor.held, true);

      await ask();
      await agree();
      await see(page, 'This key is free');
      assert.equal(successor.held, false);
    });
  }

  it('asks again in the very frame in which the question was cancelled', async (t) => {
    const { url, locks } = await start(t, { allowRelease: true });
    await locks.acquire('a');
    const page = await openPage(t, browser, url);
    await region(page, 'Held locks').getByRole('link').click();
    await button(page, 'Release…').click();
    await button(page, 'Cancel').click({ trial: true });
    await page.evaluate(`new Promise((closed) => {
      document.querySelector('dialog').addEventListener('close', closed);
      document.querySelector('dialog button').click();
      document.querySelector('td button').click();
    }).then(() => {})`);
    await page.getByRole('dialog').getByRole('button', { name: 'Release' }).click();
    await see(page, 'This key is free');
  });

  it('takes no release from another site, though the CORS of the app lets it in', async (t) => {
    const { url, locks } = await start(t, { allowRelease: true });
    await locks.acquire('a');
    const [{ owner }] = (await locks.inspect('a')).holders;
    const port = await startServer(t, (_, response) =>
      response.writeHead(200, { 'content-type': 'text/html' }).end(),
    );
    const page = await browser.newPage();
    t.after(() => page.close());

    for (const [site, target] of [
      ['127.0.0.1', url],
      ['other.test', await startReverseProxy(t, url)],
    ]) {
      await page.goto(`http://${site}:${port}`);
      const status = await page.evaluate(`
        document.cookie = 'x-lock-dashboard=1';
        fetch('${target}?key=a&owner=${owner}', { method: 'POST', credentials: 'include', headers: { 'x-lock-dashboard': '1' } })
          .then(({ status }) => status)`);
      assert.equal(status, 403);
    }
    assert.notEqual(await locks.inspect('a'), null);
  });

  it('keeps focus, selection and scroll while rows change their rank', async (t) => {
    const { url, locks } = await start(t);
    await Promise.all(Array.from({ length: 40 }, (_, at) => locks.acquire(`order:${at}`)));
    for (const at of [1, 1, 1, 2, 2, 3]) waitFor(locks, `order:${at}`);
    const page = await openPage(t, browser, url, { viewport: { ...DESKTOP, height: 500 } });
    const awaited = region(page, 'Most awaited');
    await awaited.getByRole('link', { name: 'order:3' }).focus();
    await page.evaluate('getSelection().selectAllChildren(document.activeElement); scrollTo(0, 120)');

    for (let more = 0; more < 5; more++) waitFor(locks, 'order:3');
    await see(awaited.getByRole('listitem').first(), 'order:3');
    assert.deepEqual(
      await page.evaluate('[document.activeElement.textContent, String(getSelection()), scrollY]'),
      ['order:3', 'order:3', 120],
    );
  });
});

it('shows 100 of 100,000 locks, says that the report is cut, and finds the others by a scan', async (t) => {
  const { url, locks, keyPrefix } = await start(t, { watchdogTimeout: '5m' });
  for (let thousand = 0; thousand < 100; thousand++) {
    await Promise.all(Array.from({ length: 1000 }, (_, at) => locks.acquire(`item:${thousand}:${at}`)));
  }
  await redis.admin.hset(`${keyPrefix}java:needle`, `${randomUUID()}:1`, 1);
  await redis.admin.config('RESETSTAT');
  const scans = async () =>
    Number(/cmdstat_scan:calls=(\d+)/.exec(await redis.admin.info('commandstats'))?.[1] ?? 0);

  const page = await openPage(t, browser, url);
  await see(page, '100 of 100,000');
  await see(page, '1 report is cut');
  assert.equal(await region(page, 'Held locks').getByRole('link').count(), 100);
  assert.equal(await scans(), 0);

  await page.keyboard.type('/java:needle');
  await see(page.getByRole('row', { name: /java:needle/ }), 'No report');
  await see(page, '1 shown');
  await refreshed(page);
  assert.equal(await page.evaluate('document.activeElement.value'), 'java:needle');

  await page.getByRole('link', { name: 'java:needle' }).click();
  await see(region(page, 'Holders'), 'No report');
  assert.equal(await button(page, 'Release…').count(), 0);
  await page.goBack();
  await page.getByRole('searchbox').fill('item:');
  await see(page, 'There may be more');
  await page.getByRole('searchbox').fill('item:99:999');
  await see(page.getByRole('row', { name: /item:99:999/ }), `pid ${process.pid}`);
});
