import { setImmediate as nextTurn } from 'node:timers/promises';

const WAVE = 1000;
// The last of so many waiters may need more than the default 30 s.
const PATIENT = { waitTime: '4m' };

/** Lines waiters up behind one holder, then lets them through. */
export function queueCommands(withLock) {
  let calls, endFirstHold, counter;

  async function update() {
    const before = counter;
    await nextTurn();
    counter = before + 1;
  }

  return {
    async enqueue({ count }) {
      counter = 0;
      await new Promise((granted, failed) => {
        const holdUntilDrained = () => {
          granted();
          return new Promise((end) => (endFirstHold = end));
        };
        calls = [withLock('queue', holdUntilDrained)];
        calls[0].catch(failed);
      });
      for (let waiter = 1; waiter <= count; waiter++) {
        calls.push(withLock('queue', update, PATIENT));
        if (waiter % WAVE === 0) await nextTurn();
      }
    },

    async drain() {
      endFirstHold();
      await Promise.all(calls.splice(0));
      return counter;
    },
  };
}
