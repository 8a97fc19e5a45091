import { printAs } from '../../common/printed.js';
import { type Held, ignore, type StreamHold } from './stream-hold.js';

type Step = IteratorResult<unknown, unknown>;

/** Runs each step of an iterator under the lock. Its last step comes once the release has shown that the lock lasted. */
export class HeldIterator implements AsyncIterableIterator<unknown> {
  /** The `reject` of each step that is under way. */
  private readonly waiting = new Set<(error: Error) => void>();
  /** What the source has yet to answer. */
  private readonly asked = new Set<Promise<Step>>();
  private stopping: Promise<void> | undefined = undefined;

  constructor(
    private readonly source: AsyncIterator<unknown, unknown, unknown>,
    private readonly hold: StreamHold,
  ) {
    hold.onLoss((error) => {
      for (const reject of this.waiting) reject(error);
      this.cancel();
    });
    hold.watchReader(() => this.asked.size === 0);
  }

  get key(): string {
    return this.hold.lock.key;
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.return();
  }

  next(value?: unknown): Promise<Step> {
    return this.step(() => this.source.next(value));
  }

  async throw(error: unknown): Promise<Step> {
    if (this.source.throw && !this.stopped) return this.step(() => this.source.throw!(error));
    await this.return();
    throw error;
  }

  async return(value?: unknown): Promise<Step> {
    this.hold.assertNotLost();
    await this.unlessLost(this.stop(value));
    this.hold.assertNotLost();
    return { done: true, value: await value };
  }

  cancel(): void {
    this.stop(undefined).catch(ignore);
  }

  private get stopped(): boolean {
    return this.stopping !== undefined || this.hold.over;
  }

  private async step(advance: () => Promise<Step>): Promise<Step> {
    const { hold } = this;
    hold.assertNotLost();
    if (this.stopped) return { done: true, value: undefined };
    let step: Step;
    try {
      step = await this.unlessLost(this.ask(advance));
    } catch (error) {
      if (!this.stopping) await hold.end();
      throw error;
    }
    if (step.done && !this.stopping) await hold.end();
    hold.assertNotLost(step.done ? step.value : undefined);
    return step;
  }

  private stop(value: unknown): Promise<void> {
    const { hold, source } = this;
    // Later, as a loss may be found in the middle of a step.
    return (this.stopping ??= Promise.resolve().then(async () => {
      if (hold.over) return hold.end();
      hold.interrupt();
      try {
        await hold.inside(() => source.return?.(value));
      } finally {
        // Only a generator's `return` waits for a step that is under way.
        await Promise.allSettled(this.asked);
        await hold.end();
      }
    }));
  }

  private ask(advance: () => Promise<Step>): Promise<Step> {
    const answer = Promise.resolve(this.hold.inside(advance));
    const forget = (): void => {
      this.asked.delete(answer);
      this.hold.onRead();
    };
    this.asked.add(answer);
    answer.then(forget, forget);
    return answer;
  }

  // Not `Promise.race` with one promise for the loss, which would keep every step's value until the end.
  private unlessLost<T>(promise: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      this.waiting.add(reject);
      void Promise.resolve(promise)
        .then(resolve, reject)
        .then(() => this.waiting.delete(reject));
    });
  }
}

printAs(HeldIterator, ({ key }) => ({ key }));

/** A web stream cannot be failed from outside, so the caller gets another that reads from it. */
export function holdWebStream(source: ReadableStream<unknown>, hold: StreamHold): Held {
  const reader = source.getReader();
  const steps = new HeldIterator(
    {
      next: () => reader.read() as Promise<IteratorResult<unknown>>,
      return: (reason) => reader.cancel(reason).then(() => ({ done: true, value: undefined })),
    },
    hold,
  );
  let fail: (error: unknown) => void = ignore;
  const value = new ReadableStream<unknown>(
    {
      start: (controller) => void (fail = (error) => controller.error(error)),
      async pull(controller) {
        const step = await steps.next();
        if (step.done) controller.close();
        else controller.enqueue(step.value);
      },
      cancel: async (reason) => void (await steps.return(reason)),
    },
    // It reads nothing ahead, so the source is as lazy as it was.
    { highWaterMark: 0 },
  );
  const abandon = (error: unknown): void => {
    fail(error);
    steps.cancel();
  };
  hold.onLoss(fail);
  // The source may fail while nobody reads.
  reader.closed.catch(abandon);
  return { value, cancel: () => abandon(new Error('The response has closed')) };
}
