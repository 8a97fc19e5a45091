// The question before a release, and what the page says after it.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { until } from '../../tooling/redis/index.js';
import { button, deadlock, PHONE, region, screenshots, see } from './support.js';

const RELEASES = '**/*owner=*';
const WHO = `web-1 (pid ${process.pid})`;
const focusOf = (page) => page.evaluate('document.activeElement.textContent');
const colourOf = (page) =>
  page.evaluate(`getComputedStyle(document.querySelector('.outcome')).backgroundColor`);

export function describeReleases({ start, open }) {
  it('keeps the question open through a double tap, whichever button comes under the finger', async (t) => {
    const { url, locks } = await start(t, { allowRelease: true });
    const lock = await locks.acquire('a');
    const page = await open(t, `${url}#key=a`, { viewport: PHONE, hasTouch: true, clock: true });
    await button(page, 'Release…').waitFor();
    // So that the taps count as quick on a slow machine too.
    await page.clock.pauseAt(Date.now() + 60_000);
    async function tap(name) {
      const { x, y, width, height } = await button(page, name).boundingBox();
      await page.touchscreen.tap(x + width / 2, y + height / 2);
    }
    for (const name of ['Release…', 'Release', 'Cancel', 'Release']) {
      await tap(name);
      await page.clock.runFor(400);
    }
    await see(page.getByRole('dialog'), 'This does not stop its work');
    assert.equal(lock.held, true);

    await page.clock.resume();
    await button(page, 'Release').tap();
    await see(page.getByRole('status').filter({ hasText: /^Released/ }), WHO);
    assert.equal(lock.held, false);
  });

  it('is stale within 5 s of a hang, lets Cancel work, and tells of the failure after Back', async (t) => {
    const { url, locks } = await start(t, { allowRelease: true });
    await locks.acquire('a');
    const page = await open(t, url, { clock: true });
    await region(page, 'Held locks').getByRole('link').click();
    await button(page, 'Release…').click();
    const hung = [];
    await page.route('**/*', (route) => hung.push(route));
    await button(page, 'Release').click();
    const release = await until(() => hung.find((route) => route.request().method() === 'POST'));
    await page.clock.runFor(5000);
    assert.match(await page.locator('.state').textContent(), /^Staleas of \d/);

    await button(page, 'Cancel').click();
    await page.locator('dialog').waitFor({ state: 'detached' });
    await see(page, 'cannot be called back');
    await page.goBack();
    await region(page, 'Held locks').waitFor();
    await release.abort();
    await see(
      page.getByRole('alert').filter({ hasText: /may or may not be released.*does not answer/ }),
      WHO,
    );
    await screenshots(page, 'hung');
  });

  it('says what is known after an ended session and a lost answer, and keeps the focus', async (t) => {
    const { url, locks } = await start(t, { allowRelease: true });
    const lock = await locks.acquire('a');
    const page = await open(t, `${url}#key=a`);
    const alert = page.getByRole('dialog').getByRole('alert');
    await button(page, 'Release…').press('Enter');
    await button(page, 'Release').click({ trial: true });
    await page.keyboard.press('Tab');
    async function releaseWith(handler, expected) {
      await page.route(RELEASES, handler, { times: 1 });
      await Promise.all([page.waitForRequest(RELEASES), page.keyboard.press('Enter')]);
      await see(alert, expected);
      assert.equal(await focusOf(page), 'Release');
    }

    for (const answer of [
      { status: 403, json: { statusCode: 403, message: 'Forbidden resource' } },
      { status: 302, headers: { location: '/login' } },
      { status: 200, contentType: 'text/html', body: '<form>' },
    ]) {
      await releaseWith((route) => route.fulfill(answer), /not signed in.*Reload the page/);
      assert.match(await alert.textContent(), /^Not released(?!.*[Tt]ry)/);
    }
    assert.equal(lock.held, true);
    await screenshots(page, 'refused');

    await releaseWith((route) => route.fetch().then(() => route.abort()), 'may or may not be released');
    assert.equal(lock.held, false);
    await page.keyboard.press('Enter');
    await see(page.getByRole('status').filter({ hasText: /No longer held.*earlier request may have/ }), WHO);
    assert.equal(await focusOf(page), 'a');
    const doubt = await colourOf(page);

    await locks.acquire('a');
    await see(region(page, 'Holders'), (await locks.inspect('a')).holders[0].owner);
    await button(page, 'Release…').click();
    await button(page, 'Release').click();
    await see(page, /^Released$/);
    assert.notEqual(await colourOf(page), doubt);
    await screenshots(page, 'released');
  });

  it('shows one moment while paused, also after opening a key and a release, and says which', async (t) => {
    const { url, locks } = await start(t, { allowRelease: true });
    await deadlock(locks, ['a', 'b']);
    const page = await open(t, url);
    const circle = region(page, 'Suspected deadlock');
    await circle.waitFor();
    await button(page, 'Pause').click();
    await circle.getByRole('link', { name: 'a', exact: true }).click();
    await region(page, 'Holders').waitFor();
    assert.equal(await circle.count(), 1);
    await screenshots(page, 'paused');
    const before = await page.locator('.state').textContent();
    const [{ owner }] = (await locks.inspect('a')).holders;
    await until(() => page.evaluate(`!${JSON.stringify(before)}.includes(new Date().toLocaleTimeString())`));

    await button(page, 'Release…').click();
    await button(page, 'Release').click();
    await region(page, 'Holders').getByText(owner).waitFor({ state: 'detached' });
    assert.equal(await circle.count(), 0);
    const after = await page.locator('.state').textContent();
    assert.match(after, /^Pausedas of \d/);
    assert.notEqual(after, before);
    await page.goBack();
    await circle.waitFor({ state: 'detached' });
  });
}
