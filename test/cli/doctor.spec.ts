import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { KEY_COMMANDS } from '../../lib/addons/cli/doctor/permissions.js';
import { LUA } from '../../lib/store/lua.generated.js';
import {
  startProxy,
  startRedis,
  startRedisWithout,
  startSentinel,
  startShardingProxy,
  startSlotChecker,
} from '../../tooling/redis/index.js';
import { closeAfterTest } from '../support/apps.js';
import { gate, sleep, until } from '../support/async.js';
import { describeWithBinary, sharedServer, startConnected, stopAfterTest } from '../support/faults.js';
import { addUser, command, examine, rowsOf, startCommand } from './support.js';

const MODES = ['exclusive', 'fair', 'read', 'write', 'semaphore'];
const page = readFileSync(new URL('../../docs/where-it-runs.md', import.meta.url), 'utf8');
const DOCUMENTED = /## ACL[^]+?```text\n([^`]+)```/.exec(page)![1]!.trim().split(/\s+/);

const server = sharedServer();

const examineAs = async (rules: string[]) =>
  examine(`redis://${await addUser([server], rules)}${server.host}:${server.port}`, [server]);

describe('on one server', () => {
  it('prints a line for each check, and leaves a user’s locks and the settings alone', async () => {
    const own = await stopAfterTest(startRedis());
    const { locks } = await startConnected({ redis: own.url, reports: false, safeFailover: false });
    const lock = await locks.acquire('doctor');
    const settings = await own.admin.config('GET', '*');

    const { code, stdout } = await command(['doctor'], { REDIS_URL: own.url });

    const [version] = /(?<=(?:redis|valkey)_version:)\S+(?![^]*valkey_version)/.exec(await own.admin.info())!;
    expect(rowsOf(stdout)).toEqual([
      ['CHECK', 'STATUS', 'DETAIL'],
      ['version', 'ok', expect.stringContaining(version)],
      ['topology', 'ok', 'one server'],
      ['sharding', 'ok', 'none; any keys share a call'],
      ['permissions', 'ok', 'none is missing'],
      ...MODES.map((mode) => [mode, 'ok', 'grants, excludes, renews and releases']),
      ['fencing', 'ok', 'tokens rise'],
      ['pub/sub', 'ok', 'a release wakes its waiters at once'],
      ['list', 'ok', 'SCAN works'],
      ['eviction', 'ok', 'noeviction'],
      ['safeFailover', 'ok', 'one holder through a failover or restart, unless it is set to false'],
      ['round trip', 'ok', expect.stringMatching(/^median [\d.]+ ms, slowest [\d.]+ ms$/)],
    ]);
    expect(code).toBe(0);
    expect(await own.admin.keys('*')).toEqual(['lock:doctor']);
    expect(await own.admin.config('GET', '*')).toEqual(settings);
    await lock.release();
  });

  it('tells of eviction, and keeps no counter under the empty prefix either', async () => {
    const own = await stopAfterTest(
      startRedis({ args: ['--maxmemory', '64mb', '--maxmemory-policy', 'volatile-lru'] }),
    );
    const { code, checks } = await examine(own.url, [own], '--prefix', '');
    expect(checks.eviction).toMatch(/^ok: volatile-lru; an evicted lock stays closed/);
    expect(code).toBe(0);
  });

  it('names the modes that need TIME', async () => {
    const own = await stopAfterTest(startRedisWithout(['TIME']));
    const { code, checks, failed } = await examine(own.url, [own]);
    expect(failed).toEqual(['fair', 'read', 'write', 'semaphore', 'fencing']);
    expect(checks.fair).toMatch(/needs the TIME command/);
    expect(code).toBe(1);
  });

  it('fails every mode on a server that is full', async () => {
    const own = await stopAfterTest(startRedis({ args: ['--maxmemory', '1'] }));
    const { checks, failed } = await examine(own.url, [own]);
    expect(failed).toEqual(expect.arrayContaining(MODES));
    expect(checks.exclusive).toMatch(/OOM/);
    expect(checks.safeFailover).toMatch(/^warn: /);
  });
});

describe('permissions', () => {
  it('tries each command that a script calls', () => {
    const called = [
      ...Object.values(LUA)
        .join()
        .matchAll(/redis\.p?call\('(\w+)'/g),
    ].map(([, name]) => name);
    const tried = ['TIME', 'INFO', ...KEY_COMMANDS.map((each) => each.split(' ')[0])];
    expect(called.filter((name) => !tried.includes(name))).toEqual([]);
  });

  it('finds none missing in the documented rule, and is refused nothing', async () => {
    await server.admin.acl('LOG', 'RESET');
    expect(await examineAs(DOCUMENTED)).toMatchObject({ code: 0, failed: [], warned: [] });
    expect(await server.admin.acl('LOG')).toEqual([]);
  });

  it('names commands and keys, and sweeps up what a script wrote before it was refused', async () => {
    const rules = [...DOCUMENTED.filter((rule) => rule !== '~lock_readers:*'), '-pexpire', '-zadd'];
    const { code, checks, failed } = await examineAs(rules);
    expect(checks.permissions).toBe('fail: missing +pexpire +zadd ~lock_readers:{lock:*');
    expect(failed).toEqual(expect.arrayContaining(MODES));
    expect(code).toBe(1);
  });

  it('only warns of what locks can do without', async () => {
    const rules = [...DOCUMENTED.filter((rule) => !rule.startsWith('&')), '-scan', '-info'];
    const { code, checks } = await examineAs(rules);
    expect(checks).toMatchObject({
      permissions: 'warn: missing +info +scan &redisson_lock__channel:{lock:* &redisson_rwlock:{lock:*',
      'pub/sub': expect.stringMatching(/^warn: .*may not subscribe/),
      version: expect.stringMatching(/^warn: unknown/),
      list: expect.stringMatching(/^warn: it needs SCAN: NOPERM/),
    });
    expect(code).toBe(0);
  });

  it('writes nothing that it could not delete', async () => {
    const { checks } = await examineAs([...DOCUMENTED, '-del']);
    expect(checks).toMatchObject({
      permissions: 'fail: missing +del; +rpush cannot be tried without +del',
      safeFailover: expect.stringMatching(/^warn: unknown/),
      fair: expect.stringMatching(/^fail: not tried/),
    });
  });

  it('says so if the prefix is not the user’s', async () => {
    const { code, checks } = await examineAs(['~other:*', '+@all']);
    expect(checks.permissions).toMatch(/^fail: missing \+eval or ~lock:\*/);
    expect(code).toBe(1);
  });
});

describe('cut short', () => {
  /** Stalls the doctor while a fair lock is held and has a queue: at the second acquire. */
  async function startUntilQueued() {
    const proxy = await stopAfterTest(startProxy(server));
    const stalled = gate();
    let calls = 0;
    const stall = (text: string) => {
      if (/evalsha[^]+redisson_lock_queue/.test(text) && ++calls === 2)
        stalled.open(proxy.delayReplies(60_000));
      return false;
    };
    void proxy.dropNextReply(stall);
    await server.admin.script('LOAD', LUA['fair-acquire']);
    const doctor = startCommand(['doctor', '--redis', proxy.url]);
    await stalled.opened;
    await until(async () => (await server.admin.keys('redisson_lock_queue:*')).length > 0);
    return { ...doctor, proxy };
  }

  it('sweeps up after Ctrl-C, even after two', async () => {
    const { child, ended, proxy } = await startUntilQueued();
    child.kill('SIGINT');
    await sleep(50);
    child.kill('SIGINT');
    proxy.restore();
    expect(await ended).toEqual({ code: 130, stdout: '', stderr: '' });
    expect(await server.admin.keys('*')).toEqual([]);
  });

  it('ends at Ctrl-C while it has nothing to sweep up, without waiting for a silent server', async () => {
    const connected = gate();
    const silent = createServer((socket) => connected.open(socket.on('error', () => {}).resume()));
    await once(silent.listen(0, '127.0.0.1'), 'listening');
    closeAfterTest({ close: async () => void silent.close() });
    const { port } = silent.address() as AddressInfo;
    const { child, ended } = startCommand(['doctor', '--redis', `redis://127.0.0.1:${port}`]);
    await connected.opened;
    child.kill('SIGINT');
    expect(await ended).toEqual({ code: 130, stdout: '', stderr: '' });
  });

  it('says that Redis has gone, and leaves only what expires', async () => {
    const { ended, proxy } = await startUntilQueued();
    proxy.refuse();
    expect(await ended).toEqual({
      code: 3,
      stdout: '',
      stderr: expect.stringContaining('cannot reach Redis'),
    });
    const left = await server.admin.keys('*');
    expect(left).not.toEqual([]);
    for (const key of left) expect(await server.admin.pttl(key)).not.toBe(-1);
    await server.admin.del(left);
  });
});

describe('behind a proxy', () => {
  it('finds the shards, and what a proxy lacks', async () => {
    const proxy = await stopAfterTest(startShardingProxy());
    await proxy.shards[1].admin.config('SET', 'maxmemory-policy', 'allkeys-lru');
    await proxy.shards[1].admin.config('SET', 'maxmemory', '64mb');
    const { code, checks, warned } = await examine(proxy.url, proxy.shards);
    expect(checks).toMatchObject({
      topology: 'ok: a proxy, with shards: 2',
      sharding: 'ok: by key; each key gets a call of its own',
      eviction: expect.stringContaining('allkeys-lru'),
      safeFailover: expect.stringMatching(/several servers.* Locks work, but a failover/),
    });
    expect(warned).toEqual(['pub/sub', 'list', 'eviction', 'safeFailover']);
    expect(code).toBe(0);
  });
});

describeWithBinary('on other endpoints', () => {
  it('knows one address that checks slots', async () => {
    const node = await stopAfterTest(startSlotChecker({ clusterCommands: false }));
    expect(await examine(node.url, [node])).toMatchObject({
      code: 0,
      checks: {
        topology: 'ok: one address that checks slots',
        sharding: expect.stringMatching(/^ok: by slot/),
      },
    });
  });

  it('knows a Sentinel group, and a replica', async () => {
    const group = await stopAfterTest(startSentinel());
    const { name, sentinels } = group.options;
    const url = `redis+sentinel://${sentinels.map(({ host, port }) => `${host}:${port}`).join()}/${name}`;
    const [master, replica] = group.nodes;
    expect(await examine(url, [master])).toMatchObject({
      code: 0,
      checks: { topology: 'ok: the master of a Sentinel group' },
    });
    expect(await examine(replica.url, [master])).toMatchObject({
      code: 1,
      checks: { topology: 'fail: a replica; locks need the master' },
    });
  });
});
