import assert from 'node:assert/strict';
import { cpSync, existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, before, describe, it } from 'node:test';
import { fileURLToPath } from 'node:url';
import { startRedis } from '../../tooling/redis/index.js';
import { bundle } from './bundle.js';
import { FreshApp } from './fresh-app.js';
import { run } from './run.js';
import { STACKS } from './stacks.js';

const NAME = 'nestjs-distributed-lock';
const FORMATS = ['module', 'commonjs'];
const root = fileURLToPath(new URL('../..', import.meta.url));
const tool = (name) => join(root, 'test/package/node_modules/.bin', name);

const scratch = mkdtempSync(join(tmpdir(), 'lock-package-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));
process.on('SIGINT', () => process.exit(130));

await run('npm', ['pack', '--pack-destination', scratch], { cwd: root });
const tarball = join(scratch, readdirSync(scratch)[0]);
const redis = await startRedis();
after(() => redis.stop());

const NO_THREAD = /^LOCK_USAGE .*thread for maxBlockTime cannot start.*as an external package/;

function assertLocksWork(output, expectedAfterBlock = /^true$/) {
  const { afterBlock, ...rest } = JSON.parse(output);
  assert.match(String(afterBlock), expectedAfterBlock);
  assert.deepEqual(rest, {
    balances: [1, 2, 3],
    reentry: { depth: 2 },
    busyRoute: 409,
    busyBelowRoute: 409,
    isBusyError: true,
    afterRelease: null,
    dashboard: {
      stranger: 403,
      page: 200,
      hasLicence: true,
      found: ['wallet:d'],
      readOnly: 403,
      released: true,
    },
    leader: ['bootstrapped', 'leads', 'destroyed after the abort'],
  });
}

describe('the tarball', () => {
  it('passes publint', () => run(tool('publint'), ['run', tarball, '--strict']));

  it('passes attw', () => run(tool('attw'), [tarball]));

  it('holds the build, the scripts and the manual, and nothing else', async () => {
    const files = (await run('tar', ['-tzf', tarball])).trim().split('\n');
    const expected =
      /^package\/(dist\/(esm|cjs)\/|lua\/|docs\/|(package\.json|LICENSE|README\.md|CHANGELOG\.md)$)/;
    assert.deepEqual(
      files.filter((file) => !expected.test(file)),
      [],
    );
  });
});

for (const { name, packages, optionalPeers, commonJsOptions, jestFormats } of STACKS) {
  describe(name, () => {
    let app;
    before(async () => {
      app = new FreshApp(join(scratch, name), redis.url, commonJsOptions);
      await app.install([tarball, ...packages]);
      for (const format of FORMATS) await app.tsc(format);
    });

    describe('without the optional peers', () => {
      it('does not bring them along', () => {
        const isInstalled = (peer) => existsSync(join(app.dir, 'node_modules', peer));
        assert.deepEqual(['@nestjs/terminus', '@opentelemetry/api'].filter(isInstalled), []);
      });

      for (const format of FORMATS) {
        it(`runs as ${format}`, async () => assertLocksWork(await app.node(format, 'dist/main.js')));

        it(`runs bundled from ${format}, and says that it has no thread`, async () =>
          assertLocksWork(await app.runBundled(format), NO_THREAD));
      }

      for (const format of jestFormats) {
        it(`works in jest as ${format}`, async () =>
          assert.equal((await app.jest(format)).numPassedTests, 3));
      }

      it('has a command, which tries Redis with no app', async () => {
        const command = join(app.dir, 'node_modules/.bin', NAME);
        const { ok, checks } = JSON.parse(await run(command, ['doctor', '--json'], { env: app.env }));
        assert.deepEqual([ok, checks.find(({ check }) => check === 'fair').status], [true, 'ok']);
      });

      it('gives import and require the same copy', async () => {
        const script = `import('${NAME}').then((esm) => console.log(esm.currentLock === require('${NAME}').currentLock))`;
        assert.equal(await app.node('commonjs', '--eval', script), 'true\n');
      });

      it('has declarations that compile without skipLibCheck', async () => {
        // Faults in other packages' declarations are not ours to mend.
        const output = await app
          .tsc('commonjs', '--noEmit', '--skipLibCheck', 'false')
          .catch((error) => error.stdout || Promise.reject(error));
        const isOurs = (line) => line.includes(`${NAME}/`) || /^(src\/|error )/.test(line);
        assert.deepEqual(output.split('\n').filter(isOurs), []);
      });
    });

    describe('with the optional peers', () => {
      before(() => app.install(optionalPeers));

      for (const format of FORMATS) {
        it(`reports health and spans as ${format}`, async () => {
          await app.tsc(format, '--project', 'tsconfig.operations.json');
          assert.deepEqual(JSON.parse(await app.node(format, 'dist/operations.js')), {
            health: 'up',
            traced: true,
          });
        });
      }
    });
  });
}

for (const ioredis of ['ioredis5', 'ioredis']) {
  describe(`minified without keepNames, on ${ioredis}`, () => {
    const outfile = join(scratch, `minified-${ioredis}.mjs`);
    before(() => bundle(join(root, 'test/package/minified-app.js'), outfile, { alias: { ioredis } }));

    async function lockInDatabaseOne(rule) {
      await redis.admin.acl('SETUSER', 'app', 'on', '>secret', '~*', '&*', '+@all', rule);
      const env = { REDIS_URL: `redis://app:secret@${redis.host}:${redis.port}/1` };
      return run(process.execPath, [outfile], { env });
    }

    it('locks in the database of the URL', async () =>
      assert.equal(await lockInDatabaseOne('+select'), 'granted\n'));

    it('does not fall back on database 0 for a user that may not select', async () =>
      assert.match(await lockInDatabaseOne('-select'), /^LOCK_UNAVAILABLE .*NOPERM.*select/));
  });
}

describe('a git install', () => {
  /** A repository of the working tree, so that uncommitted changes are tested too. */
  async function snapshot() {
    const cwd = join(scratch, 'repository');
    const listed = await run('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], {
      cwd: root,
    });
    for (const file of listed.split('\0').filter((file) => file && existsSync(join(root, file)))) {
      cpSync(join(root, file), join(cwd, file));
    }
    const settings = ['user.name=test', 'user.email=test@example.com', 'commit.gpgsign=false'];
    await run('git', ['init'], { cwd });
    await run('git', ['add', '.'], { cwd });
    await run('git', [...settings.flatMap((setting) => ['-c', setting]), 'commit', '-qm', 'Snapshot'], {
      cwd,
    });
    return cwd;
  }

  it('builds itself and runs', async () => {
    const app = new FreshApp(join(scratch, 'from-git'), redis.url);
    await app.install([`git+file://${await snapshot()}`, ...STACKS.at(-1).packages]);
    await app.tsc('module');
    assertLocksWork(await app.node('module', 'dist/main.js'));
  });
});
