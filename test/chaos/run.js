import { constants } from 'node:os';
import { now } from './clock.js';
import { History } from './history.js';
import { parseOptions, USAGE } from './options.js';
import { PROTECTIONS } from './protections.js';
import { runScenario } from './scenario.js';
import { WORKERS } from './settings.js';
import { examplesOf, summarize } from './summary.js';
import { TOPOLOGIES } from './topologies/index.js';
import { WorkerProcess } from './worker-process.js';

const PROGRESS_INTERVAL = 60_000;

const options = readOptions();
const interrupted = new Promise((resolve) => {
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, resolve);
});
const startedAt = now();
const history = new History(options.fallback ? undefined : PROTECTIONS[options.safeFailover]);
const topology = await TOPOLOGIES[options.topology](options);
const workers = await Promise.all(
  Array.from({ length: WORKERS }, (_, index) => WorkerProcess.create(index, topology, history, options)),
);
const shown = new Set();
setInterval(() => {
  const rounds = history.timings.rounds ? `, ${history.timings.rounds.length} rounds` : '';
  const kinds = [...history.checker.violations.keys()].join(', ') || 'none';
  console.error(`${history.grants} of ${options.grants} grants${rounds}, violations: ${kinds}`);
  for (const example of examplesOf(history.checker).filter((each) => !shown.has(each))) {
    shown.add(example);
    console.error(example);
  }
}, PROGRESS_INTERVAL);

const scenario = runScenario({ topology, workers, history }, options).catch((error) =>
  history.violation('run did not finish', error.message),
);
const signal = await Promise.race([scenario, interrupted]);
await Promise.all(workers.map((worker) => worker.stop()));
const summary = summarize(history, options, (now() - startedAt) / 1000);
const failed = history.checker.violations.size > 0;
await topology.stop();

console.log(signal ? `${summary}\n\nStopped early by ${signal}.` : summary);
// Faults that were cut short may still be waiting.
process.exit(signal ? 128 + constants.signals[signal] : Number(failed));

function readOptions() {
  try {
    const options = parseOptions(process.argv.slice(2));
    if (!options.help) return options;
    console.log(USAGE);
    process.exit(0);
  } catch (error) {
    console.error(`${error.message}\n${USAGE}`);
    process.exit(2);
  }
}
