import { spawnSync } from 'node:child_process';
import type { LockService } from '../../lib/index.js';
import { aborted, uniqueKey, until } from '../support/async.js';
import { sharedServer, startConnected, times } from '../support/faults.js';
import { asJson, BIN, command, startProgram } from './support.js';

const server = sharedServer();
let locks: LockService;
let key: string;

beforeEach(async () => {
  ({ locks } = await startConnected({ redis: server.url }));
  key = uniqueKey();
});

const owners = async () => (await locks.inspect(key))?.holders.map(({ owner }) => owner) ?? [];
const release = (...args: string[]) => ['release', key, '--redis', server.url, ...args];

describe('without a terminal', () => {
  it('needs --yes, then shows the holder and frees it', async () => {
    const { owner } = await locks.acquire(key);
    expect(await command(release())).toEqual({
      code: 2,
      stdout: '',
      stderr: expect.stringContaining('needs --yes'),
    });
    expect(await owners()).toEqual([owner]);

    expect(await command(release('--yes'))).toEqual({
      code: 0,
      stdout: `Released ${owner}.\n`,
      stderr: expect.stringContaining(owner),
    });
    expect(await owners()).toEqual([]);
    expect(await asJson(release('--yes'))).toMatchObject({ code: 1, value: { released: [] } });
  });

  it('tells a holder that has no renewals', async () => {
    const { signal } = await locks.acquire(key, { leaseTime: '10m' });
    await until(async () => (await locks.explain(key))!.holders[0]!.reported);
    expect((await command(release('--yes'))).code).toBe(0);
    expect(await aborted(signal)).toMatchObject({ reason: 'removed' });
  });

  it('frees one of several holders, or all', async () => {
    const readers = await Promise.all(times(3, () => locks.acquire(key, { mode: 'read' })));
    const [first, ...others] = readers.map(({ owner }) => owner);
    const once = release('--yes', '--owner', first!);

    expect(await asJson(once)).toMatchObject({ code: 0, value: { released: [first] } });
    expect(await command(once)).toMatchObject({ code: 1, stderr: expect.stringContaining('does not hold') });
    expect((await owners()).sort()).toEqual(others.sort());

    expect((await asJson(release('--yes'))).value.released.sort()).toEqual(others);
    expect(await owners()).toEqual([]);
  });
});

// The `script` of util-linux gives a program a terminal.
const hasScript = /util-linux/.test(String(spawnSync('script', ['--version']).stdout));

(hasScript ? describe : describe.skip)('at a terminal (needs script)', () => {
  async function startUntilAsked() {
    const env = { NODE: process.execPath, BIN, KEY: key, REDIS_URL: server.url };
    const { child, seen, ended } = startProgram(
      'script',
      ['-qec', 'exec "$NODE" "$BIN" release "$KEY"', '/dev/null'],
      env,
    );
    await until(() => seen.stdout.includes('[y/N]'), { timeout: 30_000, what: 'the question' });
    return { shown: seen.stdout, type: (text: string) => (child.stdin.write(text), ended) };
  }

  it.each([
    ['yes', 'Y\n', 0],
    ['Enter', '\n', 1],
    ['Ctrl-D', '\x04', 1],
    ['Ctrl-C', '\x03', 130],
  ])('shows the holder and asks; the answer is %s', async (_, typed, code) => {
    const { owner } = await locks.acquire(key);
    const { shown, type } = await startUntilAsked();
    expect(shown).toMatch(new RegExp(`HOLDER[^]+${owner}[^]+Take the lock from ${owner}`));
    expect(await owners()).toEqual([owner]);
    expect((await type(typed)).code).toBe(code);
    expect(await owners()).toEqual(code === 0 ? [] : [owner]);
  });

  it('spares a holder who came while it asked', async () => {
    const shown = await locks.acquire(key);
    const { type } = await startUntilAsked();
    await shown.release();
    const next = await locks.acquire(key);
    expect(await type('yes\n')).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('no longer holds'),
    });
    expect(await owners()).toEqual([next.owner]);
  });
});
