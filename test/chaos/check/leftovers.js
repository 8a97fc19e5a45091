import { until } from '../../../tooling/redis/index.js';
import { isMarkKey } from '../faults/write-log.js';
import { LASTING, LONG_LEASE, LONGEST_LEASE, LONGEST_WATCHDOG } from '../settings.js';

// A killed holder's lock, or a grant that nobody heard of, lasts one lease. The rest is room for a slow machine.
const LOCK_PATIENCE = LONGEST_WATCHDOG + 2000;
const LASTING_PATIENCE = LONGEST_LEASE + 2000;
// A dead waiter's place in a queue lasts up to 10 s.
const QUEUE_PATIENCE = 12_000;
const REPORTS = 'redisson_lock_reports:{lock:reports}:';
// A killed worker's report lasts for a lease, its `maxBlockTime` and 3 s.
const LONGEST_REPORT = 2 * LONG_LEASE + 3000;

/** What is still held, renewed or stored once all calls have ended. The workers are still running. */
export async function findLeftovers(masters, workers) {
  const keys = await Promise.all(masters.map(({ admin }) => keysLeftOn(admin)));
  const holders = await remaining(() => workers.filter(({ status }) => status.heldKeys > 0), LOCK_PATIENCE);
  return [
    ...keys.flat().map((key) => `${key} is still in Redis`),
    ...holders.map(({ name, status }) => `${name} still holds ${status.heldKeys} keys`),
  ];
}

async function keysLeftOn(redis) {
  const locksThat = (test) => async () => (await redis.keys('lock:*')).filter(test);
  const isLasting = (key) => key.startsWith(`lock:${LASTING}`);
  const [brief, lasting] = await Promise.all([
    remaining(
      locksThat((key) => !isLasting(key)),
      LOCK_PATIENCE,
    ),
    remaining(locksThat(isLasting), LASTING_PATIENCE),
  ]);
  const locks = [...brief, ...lasting];
  const others = await remaining(async () => {
    const keys = (await redis.keys('*lock*')).filter((key) => !locks.includes(key) && !staysByDesign(key));
    const isExpiringCounter = async (key) =>
      key.startsWith('redisson_lock_token:') && (await redis.pttl(key)) > 0;
    const isExpected = (key) => (key.startsWith(REPORTS) ? isLastReport(redis, key) : isExpiringCounter(key));
    const expected = await Promise.all(keys.map(isExpected));
    return keys.filter((_, index) => !expected[index]);
  }, QUEUE_PATIENCE);
  return [...locks, ...others, ...(await remaining(() => witnessedHolds(redis), LASTING_PATIENCE))];
}

/** An entry that has expired blocks nobody, and goes with a later call. */
async function witnessedHolds(redis) {
  const witnesses = await redis.keys('redisson_lock_witness:*');
  const entries = await Promise.all(witnesses.map(async (key) => Object.entries(await redis.hgetall(key))));
  return entries
    .flat()
    .filter(([, entry]) => parseInt(entry) > Date.now())
    .map(([field]) => `the witness of ${field}`);
}

/** It will expire, and nobody has posted for longer than lies between two reports. */
async function isLastReport(redis, key) {
  const [ttl, times] = await Promise.all([redis.pttl(key), redis.hvals(`${REPORTS}times`)]);
  return ttl > 0 && ttl <= LONGEST_REPORT && times.every((text) => parseInt(text) < Date.now() - 1500);
}

function staysByDesign(key) {
  return isMarkKey(key) || /^redisson_lock_(roster|witness):/.test(key);
}

async function remaining(find, timeout) {
  const isEmpty = async () => (await find()).length === 0;
  return until(isEmpty, { timeout }).then(() => [], find);
}
