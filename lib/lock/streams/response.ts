import type { ServerResponse } from 'node:http';
import { finished } from 'node:stream';
import { around } from './node-stream.js';
import type { StreamHold } from './stream-hold.js';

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
