// Builds dist/esm and dist/cjs. The Lua files and the page are embedded first, so that a bundled app needs no files beside it.
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { buildPage } from './build-page.js';
import { unlessUpToDate } from './up-to-date.js';

const INCLUDE = /^--- @include "(.+)"$/gm;

function expand(path, seen = new Set()) {
  if (seen.has(path)) return '';
  seen.add(path);
  return readFileSync(`lua/${path}.lua`, 'utf8').replace(INCLUDE, (_, part) => expand(part, seen));
}

const withoutComments = (lua) =>
  lua
    .split(/\r?\n/)
    .filter((line) => !/^\s*(--|$)/.test(line))
    .join('\n');

const scripts = readdirSync('lua')
  .filter((file) => file.endsWith('.lua'))
  .map((file) => file.slice(0, -'.lua'.length))
  .map((name) => [name, withoutComments(expand(name))]);

const EMBEDDED = 'lib/store/lua.generated.ts';
const embedded = `// Generated from lua/ by tooling/build.js.\nexport const LUA = ${JSON.stringify(Object.fromEntries(scripts), null, 2)};\n`;
// Only on a change, as tests that run beside this build may be reading it.
if (!existsSync(EMBEDDED) || readFileSync(EMBEDDED, 'utf8') !== embedded) writeFileSync(EMBEDDED, embedded);

const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');
const compile = (...flags) => execFileSync(process.execPath, [tsc, ...flags], { stdio: 'inherit' });

buildPage();

unlessUpToDate('dist/.inputs', ['lib', 'tsconfig.json', 'package-lock.json', 'tooling/build.js'], () => {
  rmSync('dist', { recursive: true, force: true });
  compile();
  compile('--module', 'CommonJS', '--moduleResolution', 'Bundler', '--outDir', 'dist/cjs', '--noCheck');
  writeFileSync('dist/cjs/watchdog/thread/location.js', 'exports.folder = () => __dirname;\n');
  writeFileSync('dist/cjs/package.json', '{ "type": "commonjs" }\n');
});
