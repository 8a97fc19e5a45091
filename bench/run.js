import { describeEnvironment } from './harness/environment.js';
import { JvmPool } from './harness/jvm-pool.js';
import { readOptions } from './harness/options.js';
import { saveResults } from './harness/results.js';
import { runWorkload } from './harness/run-workload.js';
import { terminalTable } from './report/tables.js';
import { startRedis } from '../tooling/redis/index.js';

const options = readOptions(process.argv.slice(2));
const startedAt = performance.now();
const redis = await startRedis();
const jvms = new JvmPool({ url: redis.url });
try {
  const environment = await describeEnvironment(redis);
  const measured = {};
  for (const { workload, entrants } of options.plan) {
    console.log(`\n${workload.name}: ${workload.title}`);
    measured[workload.name] = await runWorkload(workload, entrants, { redis, jvms }, options);
    console.log(terminalTable(workload, measured[workload.name]));
  }
  console.log(`\nTook ${Math.round((performance.now() - startedAt) / 1000)} s.`);

  const outcomes = Object.values(measured).flatMap(Object.values);
  if (outcomes.some((outcome) => outcome.error)) process.exitCode = 1;
  if (options.isFullRun || options.save) {
    await saveResults(environment, measured, { merge: !options.isFullRun });
    console.log('Wrote bench/results.json. `node bench/report.js` puts it in the docs.');
  }
} finally {
  await jvms.stop();
  await redis.stop();
}
