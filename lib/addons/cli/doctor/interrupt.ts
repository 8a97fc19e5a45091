import { constants } from 'node:os';

/** Ctrl-C and its like end the doctor at once, or as soon as it has deleted its keys. */
export class Interrupt {
  private code: number | undefined;
  private deferring = false;

  constructor() {
    // `on`, not `once`: npx passes on the Ctrl-C that the terminal has already sent.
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

  /** Delays an exit until `work` has deleted its keys. If it rejects, keys may be left, so the error goes to the caller. */
  async deferredDuring<T>(work: () => Promise<T>): Promise<T> {
    this.deferring = true;
    const result = await work().finally(() => (this.deferring = false));
    return this.pending ? process.exit(this.code) : result;
  }
}
