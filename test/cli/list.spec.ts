import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { duration } from '../../lib/addons/cli/output/terminal.js';
import { startShardingProxy } from '../../tooling/redis/index.js';
import { sleep } from '../support/async.js';
import { sharedServer, startConnected, stopAfterTest, times } from '../support/faults.js';
import { asJson, BIN, command, rowsOf, startCommand, startProgram, UNSAFE } from './support.js';

const server = sharedServer();
const OWNER = `${randomUUID()}:1`;
const SOON = expect.stringMatching(/^in \d+s$/);

beforeEach(() => server.admin.flushall());

const plant = (keys: string[], owner = OWNER) =>
  Promise.all(keys.map((key) => server.admin.hset(`lock:${key}`, owner, 1)));
const list = (...args: string[]) => command(['list', ...args], { REDIS_URL: server.url });

it('prints the locks under a prefix, by key', async () => {
  const { locks } = await startConnected({ redis: server.url, keyPrefix: 'shop/', instanceName: 'web-1' });
  const { owner } = await locks.acquire('order:2');
  await Promise.all(times(2, () => locks.acquire('order:1', { mode: 'read' })));
  await locks.acquire('stock');

  const { code, stdout } = await list('order:', '--prefix', 'shop/');

  expect(rowsOf(stdout)).toEqual([
    ['KEY', 'MODE', 'EXPIRES', 'HOLDER', 'INSTANCE', 'PID'],
    ['order:1', 'read', SOON, '2 holders', '-', '-'],
    ['order:2', 'exclusive', SOON, owner, 'web-1', String(process.pid)],
  ]);
  expect(code).toBe(0);
});

it('prints nothing for a script to read when there is none', async () => {
  expect(await list()).toEqual({ code: 0, stdout: '', stderr: 'No such lock is held.\n' });
  expect(await list('--json')).toEqual({ code: 0, stdout: '[]\n', stderr: '' });
});

it('keeps control and bidi characters from the terminal, and JSON keeps their value', async () => {
  const keys = [' a', 'a\x1b[2J\r\n', 'b\x7f\x9b', 'c\u202e\u2028', 'd\u{e0041}'];
  await plant(keys, `${OWNER}\x07`);

  const [{ stdout }, json] = await Promise.all([list(), asJson(['list', '--redis', server.url])]);

  expect(stdout + json.stdout).not.toMatch(UNSAFE);
  expect(
    rowsOf(stdout)
      .slice(1)
      .map(([key]) => JSON.parse(key!)),
  ).toEqual(keys);
  expect(json.value).toEqual(
    keys.map((key) => ({ key, mode: 'exclusive', ttl: -1, holders: [{ owner: `${OWNER}\x07`, count: 1 }] })),
  );
});

it('lines up wide characters, and lets a long key shift only its own row', async () => {
  await plant(['abcdef', 'e\u0301', 'x'.repeat(100), '注文', '주문', '🔒']);
  const starts = (await list()).stdout.split('\n').map((line) => line.split('exclusive')[0]);
  expect(starts.slice(1, -1)).toEqual([
    'abcdef  ',
    'e\u0301       ',
    `${'x'.repeat(100)}  `,
    '注文    ',
    '주문    ',
    '🔒      ',
  ]);
});

it('prints every row of a long list once, under one row of titles', async () => {
  const keys = times(1200, (index) => `${1000 + index}`.padEnd(index % 7 === 0 ? 80 : 10, '.'));
  await plant(keys);
  const rows = rowsOf((await list()).stdout).slice(1);
  expect(rows.sort()).toEqual(keys.map((key) => [key, 'exclusive', 'never', OWNER, '-', '-']));
});

it('prints as it goes, and scans no further than its reader has read', async () => {
  await plant(times(6000, (index) => `${index}`.padEnd(1000, '.')));
  const inspected = async () =>
    Number(/cmdstat_hgetall:calls=(\d+)/.exec(await server.admin.info('commandstats'))![1]);
  await server.admin.config('RESETSTAT');
  const { child, ended } = startCommand(['list', '--json', '--redis', server.url]);
  await once(child.stdout, 'data');
  child.stdout.pause();
  await sleep(300);
  expect(await inspected()).toBeLessThan(3000);
  child.stdout.resume();
  expect(JSON.parse((await ended).stdout)).toHaveLength(6000);
});

it('ends quietly when its reader leaves', async () => {
  await plant(times(3000, (index) => `${index}`.padEnd(300, '.')));
  const { child, ended } = startCommand(['list', '--redis', server.url]);
  await once(child.stdout, 'data');
  child.stdout.destroy();
  expect(await ended).toMatchObject({ code: 0, stderr: '' });
});

it('gives no answer that a script could believe when it cannot write', async () => {
  // Its output is open for reading only.
  const args = ['-c', '"$0" "$1" list --json 1<"$1"', process.execPath, BIN];
  const { ended } = startProgram('/bin/sh', args, { REDIS_URL: server.url });
  expect(await ended).toMatchObject({ code: 3, stderr: expect.stringContaining('cannot write the output') });
});

it('says why it cannot list behind a proxy', async () => {
  const proxy = await stopAfterTest(startShardingProxy());
  expect(await list('--redis', proxy.url)).toEqual({
    code: 3,
    stdout: '',
    stderr: expect.stringContaining('list needs SCAN'),
  });
});

it('writes a duration in its two largest units', () => {
  expect([0, 999.9, 59_999, 125_000, 3_600_000, 90_000_000].map(duration)).toEqual([
    '0ms',
    '999ms',
    '59s',
    '2m 5s',
    '1h 0m',
    '1d 1h',
  ]);
});
