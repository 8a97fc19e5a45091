// Imported, not global, so that a test's fake timers leave them alone.
import { performance } from 'node:perf_hooks';
import { clearTimeout, setTimeout } from 'node:timers';

/** One direction of a proxied connection: its events keep their order through silences and delays. */
export class Lane {
  #queue = [];
  #timer;
  #isSilent;
  #delay;

  constructor({ isSilent, delay = () => 0 }) {
    this.#isSilent = isSilent;
    this.#delay = delay;
  }

  push(deliver) {
    this.#queue.push({ deliver, arrivedAt: performance.now() });
    this.flush();
  }

  flush() {
    clearTimeout(this.#timer);
    while (this.#queue.length > 0 && !this.#isSilent()) {
      const wait = this.#queue[0].arrivedAt + this.#delay() - performance.now();
      if (wait > 0) {
        this.#timer = setTimeout(() => this.flush(), wait).unref();
        return;
      }
      this.#queue.shift().deliver();
    }
  }

  clear() {
    clearTimeout(this.#timer);
    this.#queue = [];
  }
}
