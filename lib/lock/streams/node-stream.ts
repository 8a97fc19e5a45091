import type { ServerResponse } from 'node:http';
import { finished } from 'node:stream';
import type { NodeStream } from './kinds.js';
import { ignore, type StreamHold } from './stream-hold.js';

type Method = (...args: unknown[]) => unknown;

const READERS_EVENTS = new Set<unknown>(['data', 'readable', 'end', 'error', 'close']);

/** Holds the stream in place, so that it keeps its class and members. Returns the way to cancel it. */
export function holdNodeStream(stream: NodeStream, hold: StreamHold): () => void {
  const readable = typeof stream.read === 'function';
  const responses = new Set<ServerResponse>();
  let loss: Error | undefined;
  const cancel = (): void => {
    if (hold.over) return;
    if (stream.destroy) stream.destroy();
    else void hold.end();
  };

  // Its listener for errors stays, so a loss does not end the process if the reader has none.
  finished(
    stream as unknown as NodeJS.ReadableStream,
    { readable, writable: !readable },
    () => void hold.end(),
  );
  around(stream, '_destroy', (destroy, error, callback) => {
    const done = callback as (error?: unknown) => void;
    const reported = loss !== undefined;
    if (!(readable ? stream.readableEnded : stream.writableEnded)) hold.interrupt();
    hold.inside(() =>
      destroy(error, (failure?: unknown) => {
        if (!reported) hold.outside(() => done(failure));
        // With `emitClose: false` nothing else tells.
        void hold.end();
      }),
    );
    // The source may be stuck in a step, and the reader must not wait for it to hear of a loss.
    if (reported) done(error);
  });
  if (readable) {
    around(stream, '_read', (read, size) => hold.inside(() => read(size)));
    around(stream, 'emit', (emit, ...event) => {
      if (event[0] === 'data') hold.onRead();
      return READERS_EVENTS.has(event[0]) ? hold.outside(() => emit(...event)) : emit(...event);
    });
    // A reader that listens and finds nothing is waiting for the source.
    hold.watchReader(
      () => !!stream.readableLength || !(stream.readableFlowing || stream.listenerCount('readable')),
    );
    confirmBeforeEnd(stream, hold);
    around(stream, 'pipe', (pipe, destination, options) => {
      const response = destination as ServerResponse;
      // `pipe` leaves the source open when the client goes away, and not every version of Nest closes it.
      if (typeof response?.setHeader === 'function') {
        responses.add(response);
        const onClose = (): unknown => responses.delete(response) && responses.size === 0 && cancel();
        if (response.destroyed) process.nextTick(onClose);
        else response.once('close', onClose);
      }
      return pipe(destination, options);
    });
  } else {
    around(stream, 'write', (write, ...args) => (hold.onRead(), write(...args)));
    hold.watchReader(() => !stream.writableLength);
  }
  hold.onLoss((error) => {
    if (stream.destroyed || stream.readableEnded) return;
    loss = error;
    if (stream.destroy) stream.destroy(error);
    else stream.emit('error', error);
    // Some versions of Nest end the response after an error, and half a download would look whole.
    for (const response of responses) response.destroy();
  });
  return cancel;
}

/** A stream cannot fail once it has ended, so a removal that only the release would show is looked for before. */
function confirmBeforeEnd(stream: NodeStream, { lock }: StreamHold): void {
  let confirming = false;
  around(stream, 'push', (push, chunk, encoding) => {
    // Reads the clock, so that nothing made after a pause gets through.
    const { held } = lock;
    if (chunk !== null || !held) return push(chunk, encoding);
    if (!confirming) {
      void lock
        .extend(1)
        .catch(ignore)
        .then(() => stream.destroyed || push(null));
    }
    confirming = true;
    return false;
  });
}

function around(
  stream: object,
  name: string,
  wrapper: (original: Method, ...args: unknown[]) => unknown,
): void {
  const method = (stream as Record<string, unknown>)[name];
  if (typeof method !== 'function') return;
  const original = method.bind(stream) as Method;
  const value: Method = (...args) => wrapper(original, ...args);
  Object.defineProperty(stream, name, { value, configurable: true, writable: true });
}

/** Whether a handler that answers by itself has left work behind. An event stream has no end to wait for. */
export function isUnfinished(response: ServerResponse): boolean {
  // `writeHead` may keep its headers as text alone.
  const type = response.getHeader('content-type') ?? (response as { _header?: string })._header;
  return !response.writableEnded && !String(type).includes('text/event-stream');
}

/** Keeps the lock until the response has ended, or its client has gone. */
export function holdResponse(response: ServerResponse, hold: StreamHold): void {
  finished(response, (error) => {
    if (error) hold.interrupt();
    void hold.end();
  });
  // What is left in the buffer then needs no lock, however slow the client is.
  around(response, 'end', (end, ...args) => {
    const returned = end(...args);
    void hold.end();
    return returned;
  });
  around(response, 'emit', (emit, ...event) => {
    if (event[0] !== 'drain') return emit(...event);
    hold.onRead();
    // It resumes the source, which is the rest of the work.
    return hold.inside(() => emit(...event));
  });
  // Half a download must not look whole.
  hold.onLoss(() => hold.over || response.destroy());
  hold.watchReader(() => response.writableNeedDrain);
}
