// Runs specs/ against the real transports of each Nest generation. `node run.js 11` runs one.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import ts from 'typescript';
import { startRedis } from '../../tooling/redis/index.js';

const here = import.meta.dirname;
const root = join(here, '../..');
const majors = process.argv.length > 2 ? process.argv.slice(2) : ['10', '11', '12'];

const compilerOptions = {
  target: 'ES2022',
  module: 'ES2022',
  experimentalDecorators: true,
  emitDecoratorMetadata: true,
};
const specs = readdirSync(join(here, 'specs')).map((file) => [
  file.replace(/\.ts$/, '.js'),
  ts.transpileModule(readFileSync(join(here, 'specs', file), 'utf8'), { compilerOptions }).outputText,
]);

/** Prints the output in one piece, as the generations run side by side. */
async function node(args, env) {
  const child = spawn(process.execPath, args, { env: { ...process.env, ...env }, timeout: 600_000 });
  const [out, error, [code]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, 'close'),
  ]);
  process.stdout.write(out + error);
  return code === 0;
}

async function passesOn(major, redisUrl) {
  const folder = join(here, `nest-${major}`);
  if (!(await node([join(root, 'tooling/install.js'), folder]))) return false;

  // Copies, so that the specs and the build both find this generation's packages.
  const app = join(folder, '.cache');
  rmSync(app, { recursive: true, force: true });
  mkdirSync(app);
  for (const name of ['nestjs-distributed-lock', 'second-copy']) {
    for (const part of ['package.json', 'dist'])
      cpSync(join(root, part), join(app, 'node_modules', name, part), { recursive: true });
  }
  for (const [file, code] of specs) writeFileSync(join(app, file), code);

  // One process for all, as loading Nest takes longer than the tests.
  const imports = specs.map(([file]) => `import './${file}';\n`);
  writeFileSync(join(app, 'all.js'), imports.join(''));
  return node(['--test-reporter=spec', join(app, 'all.js')], { NEST: major, REDIS_URL: redisUrl });
}

const redis = await startRedis();
try {
  const passed = await Promise.all(majors.map((major) => passesOn(major, redis.url)));
  majors.forEach((major, index) => console.log(`Nest ${major}: ${passed[index] ? 'passed' : 'FAILED'}`));
  if (passed.includes(false)) process.exitCode = 1;
} finally {
  await redis.stop();
}
