/** What a holder does in each mode. Each notices, or leaves a trace, if the lock admits someone it must not. */
export function guardedWork({ redis, counter, permits, tally }) {
  async function update() {
    const before = counter.read();
    await redis.incr('counter');
    counter.write(before + 1);
    tally.updates++;
  }

  async function read() {
    const before = counter.read();
    const count = Number(await redis.get('counter'));
    if (count !== before || counter.read() !== before) tally.violations++;
  }

  async function occupyPermit() {
    if ((await redis.incr('occupants')) > permits) tally.violations++;
    await redis.decr('occupants');
  }

  return { exclusive: update, fair: update, write: update, read, semaphore: occupyPermit };
}
