// What all commands share: help, bad usage, a Redis that is away, and passwords.
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { causeOf } from '../../lib/addons/cli/output/causes.js';
import { freePort, startProxy, startRedis, startRedisWithout } from '../../tooling/redis/index.js';
import { uniqueKey } from '../support/async.js';
import { sharedServer, stopAfterTest } from '../support/faults.js';
import { command, UNSAFE } from './support.js';

const PASSWORD = 'hunter2';
const CALLS = [['list'], ['explain', 'key'], ['top'], ['release', 'key', '--yes'], ['doctor']];

const server = sharedServer(() => startRedis({ password: PASSWORD }));
const address = () => `${server.host}:${server.port}`;

async function expectError(code: number, message: RegExp, args: string[], env?: object) {
  const result = await command(args, env);
  expect(result).toEqual({ code, stdout: '', stderr: expect.stringMatching(message) });
  expect(result.stderr).not.toMatch(/hunter|^\s+at /m);
  expect(result.stderr).not.toMatch(UNSAFE);
}

describe('help', () => {
  it('names every command', async () => {
    const { code, stdout } = await command(['--help']);
    for (const [name] of CALLS) expect(stdout).toMatch(new RegExp(`^  ${name}\\b`, 'm'));
    expect(code).toBe(0);
  });

  it.each(CALLS.map(([name]) => name!))(
    'of %s needs no address, and gives its options and exit codes',
    async (name) => {
      const { code, stdout } = await command([name, '--help']);
      expect(stdout).toMatch(new RegExp(`^Usage: nestjs-distributed-lock ${name} [^]+--redis[^]+Exit codes`));
      expect(stdout.includes('--owner')).toBe(name === 'release');
      expect(code).toBe(0);
    },
  );
});

describe('bad usage exits with 2, and repeats no argument', () => {
  it('has no default address', () => expectError(2, /--redis <url>, or in REDIS_URL/, ['list']));

  it.each<[string, RegExp, (url: string) => string[]]>([
    ['no command', /one of the commands/, () => []],
    ['a URL for a command', /one of the commands/, (url) => [url, 'list']],
    ['a stray URL', /goes behind --redis/, (url) => ['doctor', url]],
    ['an unknown option', /option is unknown/, (url) => ['list', `--${url}\x1b[2J`]],
    ['an option of another command', /does not take --yes/, () => ['list', '--yes']],
    ['a value for a flag', /'--json' does not take/, () => ['list', `--json=${PASSWORD}`]],
    ['an option for a value', /'--prefix' argument is ambiguous/, () => ['list', '--prefix', `-${PASSWORD}`]],
    ['an empty --redis', /--redis <url>/, () => ['list', '--redis', '']],
    [
      'a password that is not encoded',
      /percent-encode/,
      (url) => ['list', '--redis', url.replace('@', '/x@')],
    ],
    ['another scheme', /begins with redis:/, (url) => ['list', '--redis', url.replace('redis', 'http')]],
    ['no value', /'--redis <url>' argument missing/, () => ['list', '--redis']],
    ['help on a URL', /one of the commands/, (url) => ['help', url]],
    ['a URL behind a misspelt option', /option is unknown/, (url) => [`--reddis=${url}`, 'list']],
    ['an empty key', /needs a key/, () => ['explain', '']],
    ['no key', /needs a key/, () => ['explain']],
    ['a key that is too long', /4096 bytes/, () => ['explain', PASSWORD.repeat(1000)]],
    ['two owners', /--owner takes one holder/, () => ['release', 'key', '--owner=a', '--owner=b', '--yes']],
    ['an empty owner', /--owner is empty/, () => ['release', 'key', '--owner=', '--yes']],
  ])('%s', (_, message, argsFor) => expectError(2, message, argsFor(server.url), { REDIS_URL: server.url }));
});

describe('without Redis, a command says why and exits with 3', () => {
  it('when nothing listens, or nothing answers', async () => {
    const away = `:${PASSWORD}@127.0.0.1:${await freePort()}`;
    const silent = await stopAfterTest(startProxy(server));
    silent.silence();
    const socket = join(tmpdir(), uniqueKey(PASSWORD).replace(':', '-'));
    await Promise.all([
      ...CALLS.map((call) =>
        expectError(3, /cannot reach Redis.*ECONNREFUSED/, [...call, '--redis', `redis://${away}`]),
      ),
      expectError(3, /Redis/, ['list', '--json', '--redis', `redis+cluster://${away}`]),
      expectError(3, /Redis/, ['list', '--redis', `redis+sentinel://${away}/primary`]),
      expectError(3, /Redis/, ['doctor', '--redis', silent.url]),
      expectError(3, /no socket at that path/, ['list', '--redis', socket]),
    ]);
  });

  it('when the password is wrong, or has slipped into the key', async () => {
    await expectError(3, /cannot log in.*WRONGPASS/, ['doctor', '--redis', `redis://:hunter3@${address()}`]);
    await expectError(3, /cannot log in.*NOAUTH/, ['explain', server.url, '--redis', `redis://${address()}`]);
  });

  it('when the server repeats the password', async () => {
    const { host, port } = await stopAfterTest(startRedisWithout(['AUTH']));
    await expectError(3, /unknown command/, [
      'list',
      '--redis',
      `redis://:${PASSWORD.repeat(40)}@${host}:${port}`,
    ]);
  });
});

describe('the cause of an error', () => {
  it.each([
    ['redis://app:p%40ss+(1@host', 'bad p@ss+(1, or p%40ss+(1', 'bad ***, or ***'],
    ['redis+sentinel://host/main?sentinelPassword=two', 'bad two, network', 'bad ***, network'],
    [PASSWORD, `away: getaddrinfo ENOTFOUND ${PASSWORD}`, 'away: its host name was not found (ENOTFOUND)'],
  ])('has no password of %s', (url, message, shown) => expect(causeOf(new Error(message), url)).toBe(shown));
});
