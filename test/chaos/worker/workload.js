import { now } from '../clock.js';
import {
  LASTING,
  LASTING_KEYS,
  LEASE,
  LONG_LEASE,
  LONGEST_LEASE,
  LONGEST_WATCHDOG,
  PERMITS,
} from '../settings.js';

const ACCOUNTS = ['account1', 'account2', 'account3'];
const semaphore = { mode: 'semaphore', permits: PERMITS };
const anyMode = (random) =>
  random.pick([{ mode: 'exclusive' }, { mode: 'fair' }, { mode: 'read' }, { mode: 'write' }, semaphore]);

// A dead waiter holds up its queue for seconds, so all workers move on to another key each second.
const rotating = (name) => ({ key: `${name}${Math.floor(now() / 1000) % 12}`, waitTime: 500 });

/** One key of each mode that is never idle, for the faults that aim at a key. */
export const BUSY_KEYS = [
  'plain1',
  'plain2',
  'pool',
  'weighted',
  'account1',
  'mixed',
  'slow',
  'slowFair',
  'slowShared',
  'slowPool',
];

/** Every worker runs `callers` loops of each kind, so that a stuck key holds up no other kind. */
export const WORKLOAD = {
  exclusive: { callers: 6, next: (random) => ({ key: random.pick(['plain1', 'plain2']) }) },
  // Mostly free, so these go out in batches, and one fault hits many calls.
  scattered: { callers: 12, next: (random) => ({ key: `item${random.between(1, 64)}` }) },
  // Cheap grants, to make up for the time that rounds spend in pauses. Each caller begins many at once, in one slot.
  batched: { callers: 4, atOnce: 100, onlyInRounds: true, draw: drawBatched },
  fair: { callers: 4, next: () => ({ ...rotating('fair'), mode: 'fair' }) },
  'read/write': {
    callers: 8,
    next: (random) => ({ ...rotating('shared'), mode: random.chance(0.7) ? 'read' : 'write' }),
  },
  semaphore: { callers: 3, next: () => ({ key: 'pool', ...semaphore }) },
  weighted: {
    callers: 2,
    next: (random) => ({ key: 'weighted', ...semaphore, permits: 5, weight: random.pick([1, 1, 2, 2, 4]) }),
  },
  resized: {
    callers: 2,
    next: (random) => ({
      key: 'resized',
      ...semaphore,
      permits: random.pick([3, 4]),
      weight: random.pick([1, 2]),
      strictPermits: false,
    }),
  },
  'key list': {
    callers: 2,
    next: (random) => ({ key: random.shuffle(ACCOUNTS).slice(random.between(0, 2)) }),
  },
  // Another mode's release wakes nobody, so these callers do not wait long.
  'mixed modes': { callers: 1, next: (random) => ({ key: 'mixed', ...anyMode(random), waitTime: 20 }) },
  // These live on renewals, and are the likeliest to be under way when a fault strikes.
  long: {
    callers: 2,
    next: (random) => ({
      ...random.pick([
        { key: 'slow' },
        { key: 'slowFair', mode: 'fair' },
        { key: 'slowShared', mode: random.pick(['read', 'write']) },
        { key: 'slowPool', ...semaphore, permits: 2 },
      ]),
      workTime: random.between(0, 2 * LEASE),
    }),
  },
  // These end in a ticket, which any worker may get.
  detaching: { callers: 3, draw: drawDetaching },
  // No renewal soon tells these of a loss, and no expiry soon makes up for a release that was lost.
  lasting: { callers: 15, draw: (random) => drawLasting(random, random.between(0, 0.7 * LONG_LEASE)) },
  // Only the default lets these outlast the membership of their process.
  outlasting: { callers: 2, onlyInRounds: true, draw: drawOutlasting },
  // Their rivals, who soon find a key that a failover has freed.
  visiting: { callers: 3, draw: (random) => drawLasting(random, random.between(0, 100)) },
  // Calls on one key with the same terms, which pass the lock on inside their process.
  successive: { callers: 2, atOnce: 4, draw: drawSuccessive },
};

/** Draws the outermost calls that one caller of a kind begins together. */
export function drawCalls(kind, random) {
  const { atOnce = 1 } = WORKLOAD[kind];
  const group = atOnce > 1 && random.between(1, 16);
  return Array.from({ length: atOnce }, () => drawCall(kind, random, group));
}

function drawCall(kind, random, group) {
  if (WORKLOAD[kind].draw) return WORKLOAD[kind].draw(random, group);
  const { key, workTime = random.chance(0.1) ? 1 : 0, ...fixed } = WORKLOAD[kind].next(random);
  const options = { mode: 'exclusive', waitTime: random.chance(0.1) ? random.pick([0, 30]) : 2000, ...fixed };
  if (isSole(options.mode)) options.fencing = random.chance(0.5);
  if (random.chance(0.2)) options.leaseTime = random.between(200, LEASE);
  else if (random.chance(0.05)) options.maxHoldTime = random.between(200, 2 * LEASE);
  if (!options.leaseTime) Object.assign(options, drawWatchdog(random));
  if (random.chance(0.01)) options.holdAtLeast = 5;
  return {
    key,
    options,
    workTime,
    ignoresSignal: random.chance(0.5),
    writeDelay: random.chance(0.02) ? random.between(1, LEASE) : 0,
    byHand: random.chance(0.2),
    extend: random.chance(0.02) ? { by: 300 } : undefined,
    cancelAfter: random.chance(0.05) ? random.between(0, 10) : undefined,
    nested: drawNested(key, options, random),
  };
}

/** Draws the call that takes over the ticket in a letter, and may pass it on. */
export function drawResume(letter, random) {
  const lease = random.chance(0.2) ? { leaseTime: random.between(200, LEASE) } : drawWatchdog(random);
  return {
    ...briefWork(random),
    key: letter.key,
    letter,
    options: { ...letter.hold, ...lease, waitTime: random.pick([0, 2000, 2000]) },
    byHand: true,
    cancelAfter: random.chance(0.02) ? random.between(0, 3) : undefined,
    detachFor: random.chance(0.3) ? random.between(50, 2 * LEASE) : undefined,
  };
}

/** Draws a call whose work blocks the event loop, on a key that others wait for. */
export function drawBlocking({ time, options }, random) {
  const { key, ...hold } = random.pick([
    { key: 'plain1', mode: 'exclusive', fencing: true },
    { key: 'pool', ...semaphore },
    { key: 'mixed', ...anyMode(random) },
  ]);
  return { ...briefWork(random), key, options: { ...hold, ...options, waitTime: 2000 }, blockTime: time };
}

/** Some calls have a lease of their own, and some the thread, with a limit that a block may or may not pass. */
function drawWatchdog(random) {
  return {
    ...(random.chance(0.1) && { watchdogTimeout: random.between(300, LONGEST_WATCHDOG) }),
    ...(random.chance(0.1) && { maxBlockTime: random.pick([LEASE / 2, LONG_LEASE]) }),
  };
}

function drawBatched(random, group) {
  const options = { mode: 'exclusive', waitTime: 500 };
  return { key: `{spare${group}}${random.between(1, 2000)}`, options, workTime: 0, nested: [] };
}

function drawDetaching(random) {
  const { key, ...hold } = random.pick([
    { key: 'passed', mode: 'exclusive' },
    { key: random.shuffle(['passed1', 'passed2', 'passed3']).slice(1), mode: 'exclusive' },
    { key: rotating('passedFair').key, mode: 'fair' },
    { key: rotating('passedShared').key, mode: random.pick(['read', 'write']) },
    { key: 'passedPool', ...semaphore, weight: random.pick([1, 2]) },
  ]);
  const options = { ...hold, ...drawWatchdog(random), waitTime: 100 };
  if (isSole(options.mode)) options.fencing = random.chance(0.5);
  if (random.chance(0.1)) options.maxHoldTime = random.between(200, 2 * LEASE);
  const detachFor = random.between(50, 2 * LEASE);
  return { ...briefWork(random), key, options, byHand: random.chance(0.5), detachFor };
}

function briefWork(random) {
  return { workTime: random.between(0, 5), writeDelay: 0, nested: [] };
}

function drawLasting(random, workTime) {
  const number = random.between(1, LASTING_KEYS);
  const key = `${LASTING}${number}`;
  const readOrWrite = { mode: random.pick(['read', 'write']) };
  const modes = [{ mode: 'exclusive' }, { mode: 'fair' }, readOrWrite, { ...semaphore, permits: 2 }];
  const { extend, ...lease } = random.pick([
    { leaseTime: LONG_LEASE },
    // If the extend is lost, the first lease runs out under a holder who goes on.
    { leaseTime: 2500, extend: { by: LONG_LEASE, after: Math.min(workTime, random.between(1000, 2000)) } },
    { extend: { by: LONG_LEASE } },
    // The longer one can go without a renewal while a new master waits for stragglers.
    {
      watchdogTimeout: random.pick([LONG_LEASE / 4, LONG_LEASE]),
      maxBlockTime: random.pick([0, LONG_LEASE]),
    },
  ]);
  const options = { ...modes[number % modes.length], ...lease, waitTime: 50 };
  if (isSole(options.mode)) options.fencing = random.chance(0.5);
  if (random.chance(0.1)) options.holdAtLeast = random.between(500, 2500);
  // A detached call would keep the hold after its release.
  const nested = drawNested(key, options, random).map(({ options }) => ({
    key,
    options,
    workTime: 1,
    nested: [],
  }));
  const habits = { byHand: random.chance(0.2), ignoresSignal: random.chance(0.7) };
  return { key, options, workTime, extend, nested, lasting: true, writeDelay: 0, ...habits };
}

function drawSuccessive(random, group) {
  const hold = group % 3 ? { mode: 'exclusive' } : { ...semaphore, permits: 2 };
  const options = { ...hold, watchdogTimeout: group % 2 ? LONG_LEASE : LEASE, waitTime: 1000 };
  const workTime = random.chance(0.3) ? random.between(0, LONG_LEASE / 2) : 0;
  const habits = { ignoresSignal: random.chance(0.7), lasting: true };
  return { key: `${LASTING}Successive${group}`, options, workTime, nested: [], ...habits };
}

function drawOutlasting(random) {
  const call = drawLasting(random, random.between(LONG_LEASE, LONGEST_LEASE - 1000));
  const { mode, permits, waitTime } = call.options;
  return { ...call, options: { mode, permits, waitTime, leaseTime: LONGEST_LEASE }, extend: undefined };
}

/** The calls that re-enter a call, side by side. A detached one may outlive it. */
function drawNested(key, { mode, permits, strictPermits }, random) {
  if (!random.chance(0.1)) return [];
  return Array.from({ length: random.between(1, 2) }, () => {
    const options = {
      mode: isSole(mode) && random.chance(0.3) ? 'read' : mode,
      permits,
      strictPermits,
      waitTime: 500,
    };
    if (random.chance(0.2)) options.leaseTime = random.between(200, LEASE);
    else Object.assign(options, drawWatchdog(random));
    const nested = drawNested(key, options, random);
    return { key, options, workTime: random.between(0, 1), detached: random.chance(0.3), nested };
  });
}

function isSole(mode) {
  return mode !== 'read' && mode !== 'semaphore';
}
