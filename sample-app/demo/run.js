// Runs the shop as separate processes on a Redis of its own, and checks what it sees.
// With --watch it keeps them in trouble instead, to be looked at on the live page.
import { constants } from 'node:os';
import { parseArgs } from 'node:util';
import { findRedis, startRedis } from '../../tooling/redis/index.js';
import { seconds, tally } from './report.js';
import { crash } from './scenes/crash.js';
import { cron } from './scenes/cron.js';
import { deploy } from './scenes/deploy.js';
import { livePage } from './scenes/live-page.js';
import { overselling } from './scenes/overselling.js';
import { reEntry } from './scenes/re-entry.js';
import { watchdog } from './scenes/watchdog.js';
import { Shop } from './shop.js';

const TIME_LIMIT = 120_000;
const { watch } = parseArgs({ options: { watch: { type: 'boolean' } } }).values;

async function play(shop) {
  const replicas = await Promise.all(['A', 'B'].map((name) => shop.startReplica(name)));
  for (const { name, child, url } of replicas) console.log(`Replica ${name}: process ${child.pid}, ${url}`);
  if (watch) return livePage(shop);
  const bothUpSince = Date.now();

  await overselling(shop);
  await reEntry(shop);
  await watchdog(shop);
  await cron(shop, bothUpSince);
  await crash(shop);
  await deploy(shop);

  console.log(`\nFinished in ${seconds(performance.now())}.\n${tally.passed} passed, ${tally.failed} failed`);
  return tally.failed === 0 ? 0 : 1;
}

/** Resolves to the exit code that a shell gives for the signal. A watch has no other way to end well. */
function interruption() {
  return new Promise((resolve, reject) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
      process.on(signal, () => resolve(watch ? 0 : 128 + constants.signals[signal]));
    }
    if (watch) return;
    setTimeout(() => reject(new Error(`The demo did not end within ${seconds(TIME_LIMIT)}.`)), TIME_LIMIT);
  });
}

console.log(`Using ${(await findRedis()).description}`);
const server = await startRedis();
const shop = new Shop(server);
const exitCode = await Promise.race([interruption(), play(shop)]).catch((error) => {
  console.error(error);
  return 1;
});
await shop.stop();
await server.stop();
// An interrupted scene may still be polling.
process.exit(exitCode);
