// What the lists, the search and a key's page show, and that it stays true and in place.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { it } from 'node:test';
import { DistributedLock } from 'nestjs-distributed-lock';
import { startProxy } from '../../tooling/redis/index.js';
import { button, deadlock, DESKTOP, refreshed, region, screenshots, see, waitFor } from './support.js';

const times = (length, make) => Array.from({ length }, (_, at) => make(at));
const linksIn = (page, name) => region(page, name).getByRole('link').allTextContents();

export function describeViews({ start, open, redis }) {
  it('names the process of a hold that is in no report, and the method behind a template', async (t) => {
    class Orders {
      async pay() {
        await new Promise(() => {});
      }
      async ship() {}
    }
    for (const name of ['pay', 'ship']) {
      const method = Object.getOwnPropertyDescriptor(Orders.prototype, name);
      const decorate = DistributedLock('order:#{0}', { waitTime: Infinity });
      Object.defineProperty(Orders.prototype, name, decorate(Orders.prototype, name, method) ?? method);
    }
    const { url, keyPrefix, app } = await start(t, { providers: [Orders] });
    const orders = app.get(Orders);
    void Promise.allSettled([orders.pay(7), orders.ship(7)]);
    const quiet = await start(t, { keyPrefix, instanceName: 'web-2', reports: false });
    await quiet.locks.acquire('order:8');

    const page = await open(t, `${url}#search=order`);
    await see(page.getByRole('row', { name: /order:8/ }), `web-2 pid ${process.pid}`);
    await see(page.getByRole('row', { name: /order:7/ }), 'Orders.pay · order:#{0}');
    await screenshots(page, 'search');
    await page.getByRole('link', { name: 'order:7' }).click();
    await see(region(page, 'Holders'), 'Orders.pay');
    await see(region(page, 'Waiters'), 'Orders.ship');
    await page.goto(`${url}#key=${keyPrefix}order:8`);
    await page.getByRole('link', { name: 'order:8', exact: true }).click();
    await see(region(page, 'Holders'), `web-2 pid ${process.pid}`);
  });

  it('keeps search results true, spaces out slow scans, and searches on Enter', async (t) => {
    const { url, keyPrefix } = await start(t);
    const plant = (key) => redis.admin.hset(keyPrefix + key, `${randomUUID()}:1`, 1);
    await Promise.all(times(1000, (at) => plant(`job:${at}`)));
    const page = await open(t, `${url}#search=new`);
    await see(page, 'No held or awaited key was found');
    await plant('a new one');
    await page.getByRole('link', { name: 'a new one' }).waitFor();

    // From here on, a scan seems to take so long that it is not repeated in this test's time.
    let scans = 0;
    await page.route('**/*read=search*', async (route) => {
      scans++;
      await route.fulfill({ json: { ...(await (await route.fetch()).json()), took: 60_000 } });
    });
    await page.getByRole('searchbox').fill('job:');
    await see(page, '20 shown');
    const hits = await linksIn(page, 'Search results');
    await refreshed(page);
    assert.equal(scans, 1);
    await redis.admin.del(hits.map((key) => keyPrefix + key));
    await page.getByRole('link', { name: hits[0], exact: true }).waitFor({ state: 'detached' });
    await see(page, '20 shown');

    const scanned = () => page.waitForResponse('**/*read=found*');
    for (const control of [page.getByRole('searchbox'), button(page, 'Search again')]) {
      await control.focus();
      const [before, top] = [scans, await page.evaluate('scrollY')];
      await Promise.all([page.waitForRequest('**/*read=search*'), page.keyboard.press('Enter')]);
      await scanned();
      assert.deepEqual(
        [scans, await page.evaluate('scrollY'), await control.and(page.locator(':focus')).count()],
        [before + 1, top, 1],
      );
    }
  });

  it('has totals that agree with the rows after a process has died', async (t) => {
    const proxy = await startProxy(redis);
    t.after(() => proxy.stop());
    const { url, keyPrefix, locks } = await start(t);
    const other = await start(t, { redis: proxy.url, keyPrefix, instanceName: 'web-2' });
    await Promise.all([locks.acquire('busy'), other.locks.acquire('long', { leaseTime: '1h' })]);
    const keys = times(10, (at) => `short:${at}`);
    await other.locks.acquire(keys);
    times(25, () => waitFor(other.locks, 'busy'));
    const page = await open(t, url);
    await see(page.locator('.figures'), /^Waiting25/);

    proxy.refuse();
    await redis.admin.del(keys.map((key) => keyPrefix + key));
    await see(region(page, 'Processes'), 'silent for');
    const figures = await page.locator('.figures dd').allInnerTexts();
    assert.deepEqual(
      [figures.slice(0, 2), (await linksIn(page, 'Held locks')).sort()],
      [
        ['2', '0'],
        ['busy', 'long'],
      ],
    );
  });

  it('keeps the order of rows whose ages waver, and the scroll and focus after Back', async (t) => {
    const { url, locks } = await start(t);
    await locks.acquire(times(40, (at) => `order:${at}`));
    waitFor(locks, 'order:30');
    const page = await open(t, url, { viewport: { ...DESKTOP, height: 500 } });
    await see(region(page, 'Most awaited'), 'order:30');
    const order = await linksIn(page, 'Held locks');
    await page.route(
      '**/*read=overview',
      async (route) => {
        const json = await (await route.fetch()).json();
        json.longestHolds.reverse().forEach((hold, at) => (hold.heldFor += 40 - at));
        await route.fulfill({ json });
      },
      { times: 1 },
    );
    await refreshed(page);
    assert.deepEqual(await linksIn(page, 'Held locks'), order);

    await region(page, 'Held locks').getByRole('link', { name: 'order:30' }).focus();
    const position =
      '[scrollY, document.activeElement.textContent, document.activeElement.closest("section")?.ariaLabel]';
    const before = await page.evaluate(position);
    assert(before[0] > 0);
    await page.keyboard.press('Enter');
    await region(page, 'Holders').waitFor();
    assert.equal(await page.evaluate('scrollY'), 0);
    await page.goBack();
    await region(page, 'Held locks').waitFor();
    assert.deepEqual(await page.evaluate(position), before);
  });

  it('shows odd and long keys so that they can be read and told apart', async (t) => {
    const instanceName = 'checkout-api-7d9f8b6c5d-x2x7q.eu-central-1.compute.internal';
    const { url, locks } = await start(t, { instanceName, allowRelease: true });
    const [one, other] = ['1', '2'].map((middle) => `${'k'.repeat(2000)}${middle}`.padEnd(4096, 'k'));
    await deadlock(
      locks,
      ['north', 'south'].map((end) => `tenant:${'0'.repeat(60)}:warehouse:${end}`),
    );
    await locks.acquire(['wallet', 'wallet ', 'wallet\u00a0', one, other], { mode: 'semaphore', permits: 2 });
    const page = await open(t, url, { viewport: { width: 320, height: 640 } });
    await region(page, 'Suspected deadlock').waitFor();
    const labels = await page.locator('.ring .label').allTextContents();
    assert.deepEqual(
      labels.map((label) => label.slice(-5)),
      ['north', 'south'],
    );
    const links = await linksIn(page, 'Held locks');
    assert.equal(new Set(links).size, 7);
    assert.deepEqual(links.filter((link) => link.startsWith('wallet')).sort(), [
      'wallet',
      'wallet\\u00a0',
      'wallet␣',
    ]);
    await screenshots(page, 'long-keys');

    await region(page, 'Held locks').getByRole('link', { name: /^kkk/ }).last().click();
    await region(page, 'Holders').waitFor();
    const [header, heading] = await Promise.all(
      ['header', 'h1'].map((tag) => page.locator(tag).boundingBox()),
    );
    assert(heading.y >= header.height && heading.y + heading.height < 640);
    assert([one, other].includes(await page.locator('details code').textContent()));
    await screenshots(page, 'long-key');
    await button(page, 'Release…').click();
    await screenshots(page, 'question');
    await page.keyboard.press('Escape');

    // As behind a proxy, where only a whole key is found.
    await (await locks.acquire('detached ')).detach('5m');
    await page.route('**/*read=search*', (route) => route.abort());
    await page.getByRole('searchbox').fill('detached ');
    await page.getByRole('link', { name: 'detached␣' }).waitFor();
  });
}
