import assert from 'node:assert/strict';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { delimiter, join } from 'node:path';
import fastifyHelmet from '@fastify/helmet';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import helmet from 'helmet';
import { DistributedLockModule, LockService } from 'nestjs-distributed-lock';
import { LockDashboardModule } from 'nestjs-distributed-lock/dashboard';
import { chromium } from 'playwright-core';

export const PHONE = { width: 390, height: 720 };
export const DESKTOP = { width: 1180, height: 740 };

export const region = (page, name) => page.getByRole('region', { name });
export const see = (within, text) => within.getByText(text).first().waitFor();
export const button = (page, name) => page.getByRole('button', { name, exact: true });

/** Nothing sticks out of the window, or out of its own box. */
export async function assertFits(page) {
  const tooWide =
    await page.evaluate(`[...document.querySelectorAll('html, main *, dialog, dialog *, .outcomes *')]
    .filter((each) => !each.closest('.unseen, thead, .ring') && each.clientWidth > 0 && each.scrollWidth > each.clientWidth + 1)
    .map((each) => each.outerHTML.slice(0, 80))`);
  assert.deepEqual(tooWide, []);
  assert((await page.locator('header').boundingBox()).height < 130, 'the header has more than two lines');
}

/** Checks that the page fits three widths, and leaves a picture of each in `.cache/screenshots`. */
export async function screenshots(page, name) {
  const before = page.viewportSize();
  for (const [size, colorScheme] of [
    [{ width: 320, height: 640 }, 'light'],
    [PHONE, 'dark'],
    [DESKTOP, 'light'],
  ]) {
    await page.setViewportSize(size);
    await page.emulateMedia({ colorScheme });
    await page.screenshot({ path: `.cache/screenshots/${name}-${size.width}.png` });
    await assertFits(page);
  }
  await page.setViewportSize(before);
}

export function launchBrowser() {
  const onPath = process.env.PATH.split(delimiter).map((dir) => join(dir, 'chromium'));
  const executablePath = process.env.CHROMIUM_BIN ?? onPath.find(existsSync);
  assert(executablePath, 'Install chromium, or name its binary in CHROMIUM_BIN.');
  // Names under .test lead to the tests' own servers, which the browser then does not trust as it does localhost.
  const hosts = 'MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1';
  return chromium.launch({
    executablePath,
    args: [`--host-resolver-rules=${hosts}`, '--no-proxy-server', '--disable-gpu'],
  });
}

/** A page that fails the test if it throws, breaks its policy or asks another host. */
export async function openPage(t, browser, url, { clock, ...options } = {}) {
  const context = await browser.newContext(options);
  const page = await context.newPage();
  page.setDefaultTimeout(30_000);
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on(
    'console',
    (message) => /Content.Security|Trusted/.test(message.text()) && faults.push(message.text()),
  );
  page.on('request', (sent) => new URL(sent.url()).host !== new URL(url).host && faults.push(sent.url()));
  t.after(() => context.close());
  t.after(() => assert.deepEqual(faults, []));
  if (clock) await page.clock.install();
  await page.goto(url);
  return page;
}

/** Waits until the page has shown an answer that was asked for after this call. */
export async function refreshed(page) {
  const asking = (sent) => sent.url().includes('read=overview');
  await (await (await page.waitForRequest(asking)).response()).finished();
  await page.evaluate('new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))');
}

let apps = 0;

/** An application with helmet, a global prefix, the laxest CORS and a key prefix of its own. */
export async function startApp(t, { platform = 'express', allowRelease = false, providers, ...options }) {
  const keyPrefix = `app${++apps}:`;
  class AppModule {}
  Module({
    providers,
    imports: [
      DistributedLockModule.forRoot({ keyPrefix, instanceName: 'web-1', shutdownTimeout: 0, ...options }),
      LockDashboardModule.forRoot({ guards: [], allowRelease }),
    ],
  })(AppModule);
  const adapter = platform === 'express' ? new ExpressAdapter() : new FastifyAdapter();
  const app = await NestFactory.create(AppModule, adapter, { logger: false, abortOnError: false });
  if (platform === 'express') app.use(helmet());
  else await app.register(fastifyHelmet);
  app.setGlobalPrefix('api').enableCors({ origin: true, credentials: true });
  await app.listen(0, '127.0.0.1');
  t.after(() => Promise.all([app.close(), app.getHttpServer().closeAllConnections()]));
  return { url: `${await app.getUrl()}/api/locks`, app, locks: app.get(LockService), keyPrefix };
}

/** Resolves to the port. */
export async function startServer(t, handler) {
  const server = createServer(handler).listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.after(() => void server.close().closeAllConnections());
  return server.address().port;
}

/** Serves `target` as `/ops/dash` over plain HTTP. Like nginx by default, it replaces `Host`. */
export async function startReverseProxy(t, target) {
  const port = await startServer(t, (incoming, outgoing) => {
    if (!incoming.url.startsWith('/ops/dash')) return outgoing.writeHead(404).end();
    const headers = { ...incoming.headers, host: new URL(target).host };
    const onward = request(target + incoming.url.slice('/ops/dash'.length), {
      method: incoming.method,
      headers,
    });
    onward.on('response', (answer) => answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)));
    onward.on('error', () => outgoing.destroy());
    incoming.pipe(onward);
  });
  return `http://shop.test:${port}/ops/dash`;
}

/** Waits for the key until the application closes. */
export function waitFor(locks, key, options) {
  locks.acquire(key, { waitTime: Infinity, ...options }).catch(() => {});
}

/** Each holds its key and waits for the other's, until the application closes. */
export async function deadlock(locks, keys) {
  const held = await Promise.all(keys.map((key) => locks.acquire(key)));
  held.forEach((lock, at) =>
    lock.run(() => locks.acquire(keys[1 - at], { waitTime: Infinity })).catch(() => {}),
  );
}
