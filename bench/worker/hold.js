const WAVE = 1000;

/** Holds many locks, taken and released in waves. A wave shares its callbacks, so that the harness adds little heap. */
export function holdCommands(withLock) {
  const waves = [];
  let failures = 0;

  function takeWave(first, size) {
    const entered = countdown(size);
    const settled = countdown(size);
    const gate = countdown(1);
    const work = () => {
      entered.tick();
      return gate.done;
    };
    const fail = (error) => {
      if (failures++ === 0) console.error(error);
      entered.tick();
      settled.tick();
    };
    for (let index = first; index < first + size; index++)
      withLock(`held:${index}`, work).then(settled.tick, fail);
    waves.push(() => {
      gate.tick();
      return settled.done;
    });
    return entered.done;
  }

  /** Keeps lock objects, with no call suspended in them. */
  async function acquireWave(first, size) {
    const keys = Array.from({ length: size }, (_, index) => `held:${first + index}`);
    const locks = await Promise.all(keys.map((key) => withLock.acquire(key)));
    waves.push(() => Promise.all(locks.map((lock) => lock.release())));
  }

  return {
    async hold({ count, acquires }) {
      const take = acquires ? acquireWave : takeWave;
      for (let first = 0; first < count; first += WAVE) await take(first, Math.min(WAVE, count - first));
      return { failures };
    },

    /** Blocks the event loop for `ms` inside one lock. */
    async block({ ms, options }) {
      const work = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
      await withLock('blocked', work, options);
    },

    async releaseHeld() {
      for (const release of waves.splice(0)) await release();
      return { failures };
    },
  };
}

function countdown(remaining) {
  let tick;
  const done = new Promise((resolve) => {
    tick = () => {
      if (--remaining === 0) resolve();
    };
  });
  return { tick, done };
}
