import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { LockService } from 'nestjs-distributed-lock';

const PAUSE = 10_000;

/** Two mistakes, to be looked at on the live page. Each comes back a while after it was ended there. */
export class Trouble {
  constructor(private readonly locks: LockService) {}

  start(from: string, to: string): void {
    void this.repeat(() => this.exportInvoices());
    void this.repeat(() => this.moveStock(`warehouse:${from}`, `warehouse:${to}`));
  }

  /** Hangs, as on a call without a timeout, while the watchdog keeps its lock alive. */
  private exportInvoices(): Promise<unknown> {
    const options = { name: 'exportInvoices', waitTime: Infinity };
    return this.locks.withLock('invoices:export', ({ signal }) => once(signal, 'abort'), options);
  }

  /** Deadlocks with a replica that moves stock the other way. Taking `[from, to]` in one call would not. */
  private moveStock(from: string, to: string): Promise<void> {
    const options = { name: 'moveStock', waitTime: Infinity };
    return this.locks.withLock(
      from,
      async ({ signal }) => {
        while (!(await this.locks.inspect(to))) await sleep(100, undefined, { signal });
        await sleep(300);
        await this.locks.withLock(to, () => {}, { ...options, signal });
      },
      options,
    );
  }

  private async repeat(work: () => Promise<unknown>): Promise<never> {
    for (;;) {
      // A forced release fails the work, and the lock module has logged that.
      await work().catch(() => {});
      await sleep(PAUSE);
    }
  }
}
