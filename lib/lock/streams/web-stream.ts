import { HeldIterator } from './held-iterator.js';
import { type Held, ignore, type StreamHold } from './stream-hold.js';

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
