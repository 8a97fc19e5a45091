import { LockLostError } from '../../common/errors.js';

/**
 * A generator that calls `open` at its first step, and goes on with the iterable that this gives, if any.
 * The signal aborts when the reader leaves.
 */
export function lazyGenerator(
  open: (left: AbortSignal) => Promise<unknown>,
): AsyncGenerator<unknown, unknown> {
  const left = new AbortController();
  const generator = (async function* (): AsyncGenerator<unknown, unknown> {
    try {
      return yield* ((await open(left.signal)) ?? []) as AsyncIterable<unknown>;
    } catch (error) {
      if (!isCausedBy(left.signal, error)) throw error;
      return undefined;
    }
  })();
  const finish = generator.return.bind(generator);
  // A generator queues `return` behind a step that is under way, which may be waiting for the lock or for an event.
  const value: typeof finish = (result) => {
    left.abort();
    return finish(result);
  };
  return Object.defineProperty(generator, 'return', { value, configurable: true, writable: true });
}

/** The end of the wait, or the work's answer to its signal, which Node's functions wrap in an `AbortError`. */
function isCausedBy(left: AbortSignal, error: unknown): boolean {
  const isRelease = (value: unknown): boolean =>
    value instanceof LockLostError && value.reason === 'released';
  return (
    left.aborted &&
    (error === left.reason || isRelease(error) || isRelease((error as Error | undefined)?.cause))
  );
}
