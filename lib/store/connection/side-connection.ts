import type { Redis } from 'ioredis';
import { real } from '../../common/clock.js';
import { StoreError } from '../store-error.js';
import { after, within } from './delay.js';

const IDLE_TIME = 1000;

/** For what a proxy may answer by closing the connection or stalling it, which must not be the one that renews locks. */
export class SideConnection {
  private client: Redis | undefined;
  private idle: NodeJS.Timeout | undefined;
  private questions = 0;

  constructor(
    private readonly original: Redis,
    private readonly timeout: number,
  ) {}

  async ask<T>(question: (client: Redis) => Promise<T>): Promise<T> {
    const client = (this.client ??= this.copy());
    real.clearTimeout(this.idle);
    this.questions++;
    try {
      return await within(this.timeout, question(client), () => {
        if (client === this.client) this.close();
        return StoreError.timedOut(this.timeout);
      });
    } finally {
      if (--this.questions === 0) this.idle = after(IDLE_TIME, () => this.close());
    }
  }

  /** The next question finds the master anew. */
  close(): void {
    this.client?.disconnect();
    this.client = undefined;
  }

  private copy(): Redis {
    const client = this.original.duplicate({ retryStrategy: null, failoverDetector: false });
    return client.on('error', () => {}).on('end', () => client === this.client && this.close());
  }
}
