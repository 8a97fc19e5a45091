import 'reflect-metadata';
import { once } from 'node:events';
import { getPriority, setPriority } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { NestFactory } from '@nestjs/core';
import { Cluster } from 'ioredis';
import { DistributedLockModule, LockService, WatchdogService } from 'nestjs-distributed-lock';
import { Hold } from '../../../dist/esm/watchdog/hold.js';
import { now } from '../clock.js';
import { PROTECTIONS } from '../protections.js';
import { randomFor } from '../random.js';
import { LEASE } from '../settings.js';
import { Caller } from './caller.js';
import { Journal } from './journal.js';
import { PLANTS } from './plants.js';
import { drawBlocking, drawCalls, drawResume, WORKLOAD } from './workload.js';

const REPORT_INTERVAL = 50;
const REST_AFTER_FAILURE = 5;
const BATCH_INTERVAL = 500;

// All their traffic goes through the parent's proxies, which must not wait for a core behind them.
setPriority(Math.min(getPriority() + 5, 19));
process.on('disconnect', () => process.exit());
// Ctrl-C reaches the whole process group, and it is the parent that cleans up.
process.on('SIGINT', () => {});

const { name, seed, pace, plant, replicas, fallback, safeFailover, source } = JSON.parse(process.argv[2]);
process.send({ loaded: true });
await once(process, 'message');
const app = await NestFactory.createApplicationContext(
  DistributedLockModule.forRoot({
    redis: redisFrom(source),
    watchdogTimeout: LEASE,
    storeTimeout: LEASE / 2,
    replicas: replicas ? { count: 1 } : undefined,
    ...PROTECTIONS[safeFailover].options,
  }),
  { logger: false, abortOnError: false },
);
const watchdog = app.get(WatchdogService);
const journal = new Journal();
const caller = new Caller(app.get(LockService), journal, PLANTS[plant]);
const randomForResumes = randomFor(seed, name, 'resumes');
const randomForBlocks = randomFor(seed, name, 'blocks');
caller.onTicket = (letter) => process.send({ letter });
// The public API does not show that a lock was passed on, and a run without any would prove nothing about it.
const { takeOver } = Hold.prototype;
Hold.prototype.takeOver = function (...args) {
  journal.successors.add(this.claim.owner);
  takeOver.apply(this, args);
};
let state = 'working';
let closing;

/** The connections carry the worker's name, which shows when it has reached a new master. */
function redisFrom({ seeds, ...options }) {
  if (!seeds) return { ...options, connectionName: name };
  return new Cluster(seeds, { ...options, lazyConnect: true, redisOptions: { connectionName: name } });
}

function report(extra) {
  const status = { state, heldKeys: watchdog.heldKeys };
  return new Promise((sent) => process.send({ ...journal.takeReport(), status, ...extra }, sent));
}

/** The process signals itself, so that the signal is sure to hit a holder. */
async function suffer(signal) {
  if (signal === 'SIGKILL') journal.endAll();
  await report({ suffering: signal });
  process.kill(process.pid, signal);
}

async function loop(kind, index) {
  const random = randomFor(seed, name, kind, index);
  const { atOnce } = WORKLOAD[kind];
  const interval = atOnce ? Math.max(pace, BATCH_INTERVAL) : pace;
  // The callers of one kind begin together in all workers, so that they still contend, but not all kinds at once.
  const phase = (atOnce ? random : randomFor(kind)).between(0, interval);
  while (state === 'working') {
    const succeeded = await Promise.all(drawCalls(kind, random).map((call) => caller.call(call, { kind })));
    if (interval > 0) await sleep(interval - ((now() + phase) % interval));
    else if (!succeeded[0]) await sleep(REST_AFTER_FAILURE);
  }
}

process.on('message', async ({ signal, kill, close, finish, letter, question, probe, block }) => {
  if (block) process.send({ question, answer: await caller.block(drawBlocking(block, randomForBlocks)) });
  if (probe) process.send({ question, answer: await caller.probe(probe) });
  if (letter && state === 'working') caller.start(drawResume(letter, randomForResumes), { kind: 'resumed' });
  if (signal) caller.beforeWrite = () => suffer(signal);
  if (kill) await suffer('SIGKILL');
  if (close) closing = close;
  if (finish || close) [state, caller.hurried] = ['finishing', true];
});
setInterval(report, REPORT_INTERVAL);

await Promise.all(
  Object.entries(WORKLOAD).flatMap(([kind, { callers, onlyInRounds }]) =>
    Array.from({ length: onlyInRounds && fallback ? 0 : callers }, (_, index) => loop(kind, index)),
  ),
);
await caller.finishDetached();
// Unless it is to close, the app stays up, so that a lock that it still renews shows.
state = 'idle';
if (closing) {
  if (closing.cleanly) await sleep(Math.max(journal.keptUntil - now(), 0) + REPORT_INTERVAL);
  await app.close();
  await report({ suffering: closing.cleanly ? 'clean exit' : 'exit' });
  process.exit();
}
