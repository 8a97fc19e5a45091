// What a thread takes over from its process, and what it leaves behind.
import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { elapsed } from '../../lib/common/clock.js';
import { removePreloads } from '../../lib/watchdog/thread/preloads.js';
import { startAppProcess } from '../support/app-process.js';
import { uniqueKey } from '../support/async.js';
import { sharedServer, startConnected } from '../support/faults.js';
import { withNodeOptions } from '../support/node-options.js';
import { block, COVERED, PAST_THE_LEASE } from './support.js';

const server = sharedServer();

it.each([
  ['-r a --require b --require=c --import d --import=e', ''],
  ['--loader a --experimental-loader=b --experimental_loader c', ''],
  ['--dns-result-order ipv4first  -r a --require-module', '--dns-result-order ipv4first --require-module'],
  ['--require "/a b/\\"c d\\".js" "--import=e f" --title="-r g"', '--title="-r g"'],
  [
    '--require "/a b/.pnp.cjs" -r agent --experimental-loader file:///a/.pnp.loader.mjs',
    '--require "/a b/.pnp.cjs" --experimental-loader file:///a/.pnp.loader.mjs',
  ],
])('of the NODE_OPTIONS %s, the thread gets %j', (options, kept) =>
  expect(removePreloads(options)).toBe(kept),
);

it("runs only Yarn's preload in the thread, beside options for the whole process", async () => {
  const folder = mkdtempSync(join(tmpdir(), 'preloads '));
  const log = join(folder, 'log');
  const preload = (flag: string, name: string) => {
    const thread = `process.getBuiltinModule('worker_threads').isMainThread ? 'main' : 'thread'`;
    const line = `'${name} ' + (${thread}) + '\\n'`;
    writeFileSync(
      join(folder, name),
      `process.getBuiltinModule('fs').appendFileSync(${JSON.stringify(log)}, ${line})`,
    );
    return `${flag} ${JSON.stringify(join(folder, name))}`;
  };
  try {
    const options = [
      preload('--require', 'agent.cjs'),
      preload('--import', 'agent.mjs'),
      preload('-r', '.pnp.cjs'),
    ];
    const { host, port } = server;
    const app = await withNodeOptions(`${options.join(' ')} --max-old-space-size=512 --use-bundled-ca`, () =>
      startAppProcess({ redis: { host, port } }),
    );
    await app.ask('acquire', uniqueKey(), COVERED);
    expect(readFileSync(log, 'utf8').trim().split('\n').sort()).toEqual([
      '.pnp.cjs main',
      '.pnp.cjs thread',
      'agent.cjs main',
      'agent.mjs main',
    ]);
  } finally {
    rmSync(folder, { recursive: true });
  }
});

it('leaks no descriptor if apps close while their threads load', async () => {
  const script = fileURLToPath(new URL('closing-apps.js', import.meta.url));
  const { stdout } = await promisify(execFile)(process.execPath, [script, server.url], { timeout: 50_000 });
  expect(parseInt(stdout)).toBeLessThanOrEqual(0);
});

it('keeps a lock through a block after suspensions before and after the start of the thread', async () => {
  const suspend = () => elapsed.share().offsets.forEach((_, at, offsets) => (offsets[at]! += 60_000));
  suspend();
  const { locks } = await startConnected({ redis: server.url, ...COVERED, safeFailover: false });
  await locks.withLock(uniqueKey(), () => {});
  suspend();
  const key = uniqueKey();
  await locks.withLock(key, async (lock) => {
    block(PAST_THE_LEASE);
    expect([lock.held, await server.admin.exists(`lock:${key}`)]).toEqual([true, 1]);
  });
});
