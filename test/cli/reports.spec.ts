// explain and top.
import { randomUUID } from 'node:crypto';
import { callOf } from '../../lib/addons/cli/output/terminal.js';
import { startShardingProxy } from '../../tooling/redis/index.js';
import { gate, track, uniqueKey, until } from '../support/async.js';
import { sharedServer, startConnected, stopAfterTest, times } from '../support/faults.js';
import { asJson, command, rowsOf, UNSAFE } from './support.js';

const server = sharedServer();
const PID = String(process.pid);
const TIME = expect.stringMatching(/^\d+m?s$/);

/** Two replicas and the command's options, under a prefix of their own. */
async function startShop(redis = server.url) {
  const keyPrefix = `${uniqueKey('shop')}:`;
  const start = async (instanceName: string) =>
    (await startConnected({ redis, keyPrefix, instanceName })).locks;
  return {
    web: await start('web-1'),
    worker: await start('worker\x1b[2J'),
    at: ['--redis', redis, '--prefix', keyPrefix],
  };
}

it('shows who holds and who waits', async () => {
  const { web, worker, at } = await startShop();
  const { owner } = await web.acquire('order:7', { name: 'pay\u202e' });
  times(2, () => track(worker.acquire('order:7', { name: 'ship' })));
  await until(async () => {
    const lock = await web.explain('order:7');
    return lock!.holders[0]!.reported && lock!.waiters[0]?.count === 2;
  });

  const [explained, top, json] = await Promise.all([
    command(['explain', 'order:7', ...at]),
    command(['top', ...at]),
    asJson(['explain', 'order:7', ...at]),
  ]);

  const [PAY, WORKER] = ['"pay\\u202e"', '"worker\\u001b[2J"'];
  expect(rowsOf(explained.stdout)).toEqual([
    [expect.stringMatching(/^order:7: exclusive, expires in \d+s$/)],
    [''],
    ['HOLDER', 'COUNT', 'INSTANCE', 'PID', 'NAME', 'HELD FOR'],
    [owner, '1', 'web-1', PID, PAY, TIME],
    [''],
    ['WAITERS', 'MODE', 'INSTANCE', 'PID', 'NAME', 'LONGEST WAIT'],
    ['2', 'exclusive', WORKER, PID, 'ship', TIME],
  ]);
  expect(rowsOf(top.stdout)).toEqual([
    ['Longest holds'],
    ['KEY', 'MODE', 'HELD FOR', 'WAITERS', 'INSTANCE', 'PID', 'NAME'],
    ['order:7', 'exclusive', TIME, '2', 'web-1', PID, PAY],
    [''],
    ['Most awaited keys'],
    ['KEY', 'WAITERS', 'LONGEST WAIT'],
    ['order:7', '2', TIME],
    [''],
    ['Processes'],
    ['INSTANCE', 'PID', 'HOLDS', 'WAITS', 'REPORT'],
    ['web-1', PID, '1', '0', expect.stringMatching(/s ago$/)],
    [WORKER, PID, '0', '2', expect.stringMatching(/s ago$/)],
  ]);
  expect(json.value).toMatchObject({ holders: [{ owner, name: 'pay\u202e' }], waiters: [{ count: 2 }] });
  expect(json.stdout).not.toMatch(UNSAFE);
  expect([explained.code, top.code, json.code]).toEqual([0, 0, 0]);
});

it('puts a suspected deadlock first, also behind a sharding proxy', async () => {
  const { web, worker, at } = await startShop((await stopAfterTest(startShardingProxy())).url);
  const [first, second] = [gate(), gate()];
  track(web.withLock('a', async () => (first.open(), await second.opened, web.acquire('b', { name: 'ab' }))));
  track(
    worker.withLock(
      'b',
      async () => (second.open(), await first.opened, worker.acquire('a', { name: 'ba' })),
    ),
  );
  await until(async () => (await web.overview()).deadlocks.length > 0, { timeout: 20_000 });

  const { stdout, stderr } = await command(['top', ...at]);

  expect(stderr).toBe('');
  const [title, , ...rows] = rowsOf(stdout);

  expect(title![0]).toMatch(/^Suspected deadlock/);
  expect(rows.slice(0, 2).sort()).toEqual([
    ['a', TIME, expect.stringContaining('worker'), PID, 'ba'],
    ['b', TIME, 'web-1', PID, 'ab'],
  ]);
});

it('says so when a holder has no report, when nothing is held, and when a key is no lock', async () => {
  const owner = `${randomUUID()}:1`;
  await server.admin.multi().hset('lock:-old', owner, 1).set('lock:text', 1).exec();
  const run = (...args: string[]) => command(args, { REDIS_URL: server.url });

  const [old, free, other, top] = await Promise.all([
    run('explain', '--', '-old'),
    run('explain', 'free', '--json'),
    run('explain', 'text'),
    run('top'),
  ]);

  expect(rowsOf(old.stdout)).toContainEqual([owner, '1', 'no report', '-', '-', '-']);
  expect(free).toEqual({ code: 1, stdout: 'null\n', stderr: '' });
  expect(other).toEqual({ code: 2, stdout: '', stderr: expect.stringContaining('other data than a lock') });
  expect(top).toEqual({ code: 0, stdout: '', stderr: 'No process reports a hold or a wait.\n' });
});

it('names the process of a hold that is in no report', async () => {
  const keyPrefix = `${uniqueKey('shop')}:`;
  const { locks } = await startConnected({
    redis: server.url,
    keyPrefix,
    instanceName: 'web-1',
    reports: false,
  });
  const { owner } = await locks.acquire('k');
  const { stdout } = await command(['explain', 'k', '--redis', server.url, '--prefix', keyPrefix]);
  expect(rowsOf(stdout)).toContainEqual([owner, '1', 'web-1', PID, '-', '-']);
});

it('gives the method beside a name that says less', () => {
  const method = 'Orders.pay';
  expect([{ name: 'order:#{0}', method }, { name: method, method }, {}].map(callOf)).toEqual([
    'order:#{0} in Orders.pay',
    method,
    '-',
  ]);
});

it.each([['explain'], ['list'], ['release', '--yes']])(
  '%s points from a key as Redis shows it to the key without its prefix',
  async (...args) => {
    await server.admin.hset('lock:wallet:7', `${randomUUID()}:1`, 1);
    const { stdout, stderr } = await command([...args, 'lock:wallet:7'], { REDIS_URL: server.url });
    expect([stdout, stderr]).toEqual([
      '',
      expect.stringContaining('without the prefix "lock:". Try wallet:7\n'),
    ]);
    expect(await server.admin.del('lock:wallet:7')).toBe(1);
  },
);
