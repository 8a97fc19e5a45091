// Runs the jest suites on every supported server and client. Arguments are passed on to jest.
import { spawnSync } from 'node:child_process';
import { condaBinary } from './redis/conda.js';
import { isDebian, unpackDebianPackage } from './redis/debian-package.js';

const redis7 = () => (isDebian() ? unpackDebianPackage() : condaBinary('redis-server', '7'));

const combinations = [
  { server: 'Redis 6.2', ioredis: '6', fetchBinary: () => condaBinary('redis-server', '6.2') },
  { server: 'Redis 7', ioredis: '6', fetchBinary: redis7 },
  { server: 'Redis 8', ioredis: '6', fetchBinary: () => condaBinary('redis-server', '8') },
  { server: 'Valkey 9', ioredis: '6', fetchBinary: () => condaBinary('valkey-server', '9') },
  { server: 'Redis 7', ioredis: '5', fetchBinary: redis7 },
];

async function runSuites({ ioredis, fetchBinary }) {
  let binary;
  try {
    binary = await fetchBinary();
  } catch (error) {
    console.error(error.message);
    return 'NOT RUN';
  }
  const { status } = spawnSync('npm', ['run', '--silent', 'jest', '--', ...process.argv.slice(2)], {
    stdio: 'inherit',
    env: { ...process.env, REDIS_SERVER_BIN: binary, IOREDIS: ioredis },
  });
  return status === 0 ? 'passed' : 'FAILED';
}

const summary = {};
for (const combination of combinations) {
  const name = `${combination.server}, ioredis ${combination.ioredis}`;
  console.log(`\n=== ${name}`);
  const startedAt = performance.now();
  const result = await runSuites(combination);
  summary[name] = { result, seconds: Math.round((performance.now() - startedAt) / 1000) };
}
console.table(summary);
process.exitCode = Object.values(summary).every(({ result }) => result === 'passed') ? 0 : 1;
