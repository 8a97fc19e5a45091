import { constants } from 'node:os';

/** Ctrl-C and its like end the doctor at once, or as soon as Redis has nothing of the doctor's. */
export class Interrupt {
  private code: number | undefined;
  private deferring = false;

  constructor() {
    // Also for a second one: npx passes on the Ctrl-C that the terminal has already sent.
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
      process.on(signal, () => {
        this.code = 128 + constants.signals[signal];
        if (!this.deferring) process.exit(this.code);
      });
    }
  }

  get pending(): boolean {
    return this.code !== undefined;
  }

  /** For work that writes and then sweeps up. If it rejects, the sweep may have failed, which is worth telling. */
  async deferredDuring<T>(work: () => Promise<T>): Promise<T> {
    this.deferring = true;
    const result = await work().finally(() => (this.deferring = false));
    return this.pending ? process.exit(this.code) : result;
  }
}
